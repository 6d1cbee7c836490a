FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/holdout \
    && /opt/holdout/bin/pip install --no-cache-dir --constraint constraints.txt ".[detection,files,postgres,s3,mecab]"

# Only with `--target runner`. Its Python is the jobs' default environment: add their packages here.
FROM python:3.12-slim AS runner
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap libgomp1 \
    && rm -r /var/lib/apt/lists \
    && useradd --uid 10001 --no-create-home holdout && install -d -o holdout -m 700 /work
RUN --mount=target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[files,sklearn]" pyarrow
USER 10001
CMD ["holdout-runner", "--folder", "/work"]

FROM python:3.12-slim
COPY --from=build /opt/holdout /opt/holdout
# A new volume takes the owner and the mode of the folder that it is mounted on.
RUN useradd --uid 10001 --no-create-home holdout && install -d -o holdout -m 700 /data
USER 10001
ENV PATH=/opt/holdout/bin:$PATH HOLDOUT_DATA=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/ready', trust_env=False).raise_for_status()"]
CMD ["holdout-server", "run", "--host", "0.0.0.0"]
