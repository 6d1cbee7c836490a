# Runners on Kubernetes: each minute, a Job whose pods take one of the vault's jobs each.
# It is checked against Kubernetes' schema, and has never been run on a cluster.
#
#   kubectl create secret generic holdout-runner \
#       --from-literal=HOLDOUT_URL=https://vault.example.com --from-literal=HOLDOUT_TOKEN=...
apiVersion: batch/v1
kind: CronJob
metadata:
  name: holdout-runner
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      parallelism: 4
      backoffLimit: 2
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          hostUsers: false # which an unmasked /proc needs
          containers:
            - name: runner
              image: holdout-runner # docker build --target runner, with the packages that jobs need
              command: [holdout-runner, --once, --folder=/work/runner]
              envFrom:
                - secretRef: { name: holdout-runner }
              resources:
                # Above HOLDOUT_MAX_JOB_MEMORY_BYTES, and twice HOLDOUT_MAX_JOB_DISK_BYTES.
                limits: { cpu: "2", memory: 9Gi, ephemeral-storage: 80Gi }
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
                # bubblewrap makes namespaces and mounts /proc, which the defaults forbid.
                procMount: Unmasked
                seccompProfile: { type: Unconfined }
                appArmorProfile: { type: Unconfined }
              volumeMounts:
                - { name: work, mountPath: /work }
                - { name: tmp, mountPath: /tmp }
          volumes:
            - { name: work, emptyDir: {} }
            - { name: tmp, emptyDir: {} }
