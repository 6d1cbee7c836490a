"""What is left out when a folder becomes a bundle, by the client and by the pages' script alike.

The patterns match whole names, in any case, and are read by JavaScript too.
"""

# Of files and folders. A wheel keeps its shared libraries in `.libs`. Logs and the like come and go
# without an edit, and each new digest would cost a look.
CLUTTER = (
    r"\.(?!libs$).*|__macosx|thumbs\.db|desktop\.ini"
    r"|__pycache__|nohup\.out|slurm-\d+\.out|.*(~|\.log)"
)
SECRET_FILES = (
    r"token(\.txt)?|.*\.token|(access|api|auth|hf|holdout)[_-]token(\.txt)?|stored_tokens"
    r"|.*\.env|\.netrc|(credentials|kaggle|secrets?)\.(json|ya?ml|toml)"
    r"|id_(rsa|dsa|ecdsa|ed25519)|vault\.key|vault\.db.*"
)
# A folder that holds one of these is a vault's data folder, or an environment.
FOLDER_MARKS = ("vault.key", "vault.db", "pyvenv.cfg", "conda-meta")
SEARCHED_BYTES = 2**20  # of each file, for a token
