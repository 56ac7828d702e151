"""Every service's settings, read from `BIRDFUSE_*` environment variables."""

import difflib
import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from birdfuse.errors import DataError

PREFIX = "BIRDFUSE_"


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    redis_url: SecretStr
    store_url: str = Field(pattern=r"^https?://[^/@\s]+/?$")
    store_access_key: SecretStr
    store_secret_key: SecretStr
    store_region: str = "us-east-1"
    bucket: str = "birdfuse"
    source_buckets: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)] = ()
    api_tokens: Annotated[tuple[SecretStr, ...], NoDecode, BeforeValidator(_split)] = ()

    serving_address: str = ""
    precision: Literal["int8", "float32"] = "int8"

    job_shards: int = Field(32, ge=1)
    total_shards: int = Field(64, ge=1)
    lease_s: float = Field(20, gt=0)
    reconcile_s: float = Field(5, gt=0)
    task_limit_s: float = Field(3600, gt=0)
    max_attempts: int = Field(3, ge=1)
    max_upload_bytes: int = Field(5 * 2**30, ge=1)
    max_job_files: int = Field(10_000_000, ge=1)

    monitor_host: str = "127.0.0.1"
    monitor_port: int = Field(0, ge=0, le=65_535)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @model_validator(mode="after")
    def _keep_own_data_apart(self) -> Self:
        if self.bucket in self.source_buckets:
            raise ValueError(f"{PREFIX}SOURCE_BUCKETS must not hold birdfuse's own bucket, {self.bucket!r}")
        return self

    @classmethod
    def load(cls, variables: Mapping[str, str] | None = None) -> Self:
        """`variables` come before the environment's."""
        known = [name.upper() for name in cls.model_fields]
        # Other names are let be: Kubernetes, for one, adds some for each service.
        for name in {name.removeprefix(PREFIX) for name in os.environ if name.startswith(PREFIX)}.difference(known):
            for near in difflib.get_close_matches(name, known, n=1, cutoff=0.85):
                raise DataError(f"{PREFIX}{name} is not a setting; did you mean {PREFIX}{near}?")
        given: dict[str, Any] = {name: (variables or {}).get(PREFIX + name.upper()) for name in cls.model_fields}
        try:
            return cls(**{name: value for name, value in given.items() if value})
        except ValidationError as error:
            # Not chained: pydantic's own message repeats the values, secrets among them.
            faults = (
                "".join(f"{PREFIX}{str(name).upper()}: " for name in fault["loc"][:1]) + fault["msg"]
                for fault in error.errors()
            )
            raise DataError("; ".join(faults)) from None
