from tests.compatibility.upgraded import upgraded  # noqa: F401 (a fixture)
from tests.splitting.conftest import no_provenance  # noqa: F401
from tests.support.plug_ins import while_scoring  # noqa: F401
