from tests.compatibility.upgraded import upgraded  # noqa: F401 (a fixture)
from tests.splitting.conftest import no_provenance  # noqa: F401
