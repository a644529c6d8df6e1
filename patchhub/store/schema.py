"""Schema migrations. Alembic is slow to import, so this module is imported lazily."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData, NullPool, create_engine, inspect


def migrations() -> Path:
    """The migrations folder: inside this package in a wheel, and at the top of a checkout."""
    packaged = Path(__file__).with_name("migrations")
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / "migrations"


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(migrations()).replace("%", "%%"))
    return config


def is_known(version: str) -> bool:
    return any(it.revision == version for it in ScriptDirectory.from_config(_config()).walk_revisions())


def upgrade(connection: Connection, version: str = "head") -> None:
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, version)


def tables(connection: Connection, version: str) -> MetaData:
    """Reflect patchhub's tables at that schema version. The database may have unrelated tables too."""
    with create_engine("sqlite://", poolclass=NullPool).begin() as model:
        upgrade(model, version)
        names = set(inspect(model).get_table_names()) - {"alembic_version"}
    found = MetaData()
    found.reflect(connection, only=sorted(names))
    return found
