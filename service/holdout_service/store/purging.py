"""The second half of erasing: ridding the bucket and the database's files of what was deleted."""

import logging
from datetime import UTC, datetime

from sqlalchemy import select, update
from sqlalchemy.exc import SQLAlchemyError

from holdout_service.messages import Refusal
from holdout_service.store.blobs import BlobStore
from holdout_service.store.database import Database
from holdout_service.store.outages import outage_of
from holdout_service.store.schema import TestSet

logger = logging.getLogger("holdout")

_UNPURGED = select(TestSet.id).where(TestSet.erased_at.is_not(None), TestSet.purged_at.is_(None))


def purge_erased(database: Database, blobs: BlobStore) -> None:
    """Finish every erasure that has been committed. What fails is tried again by the next call."""
    with database.read() as session:
        if not (ids := session.scalars(_UNPURGED).all()):
            return
    try:
        blobs.sweep()
        if database.vacuum():
            with database.write() as session:
                done = update(TestSet).where(TestSet.id.in_(ids))
                session.execute(done.values(purged_at=datetime.now(UTC)))
            return
        cause = "an older transaction, such as a backup's, is still open"
    except Refusal:
        cause = "the S3 storage cannot be used"
    except (SQLAlchemyError, OSError) as error:
        cause = outage_of(error) or type(getattr(error, "orig", error)).__name__
    logger.error("An erased set's bytes are not purged yet: %s", cause)
