"""Settings: an argument or flag first, then REELSEEK_* in the environment, then a TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import platformdirs
from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, InitSettingsSource, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from reelseek.errors import UsageError

DEFAULT_VISUAL_MODEL = "google/siglip2-base-patch16-224"
DEFAULT_TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "gpu": {"visual_model": "Qwen/Qwen3-VL-Embedding-2B", "speech_model": "openai/whisper-large-v3-turbo"},
}


def split_names(value: Any) -> Any:
    """`"visual, Speech"` as a list of names."""
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _folder(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value).strip():
        raise ValueError("it must name a folder")
    return Path(value).expanduser().absolute()


def _endpoint(value: Any) -> Any:
    """The base of an OpenAI-compatible API, from its server's address or its full path too."""
    if not isinstance(value, str):
        return value
    parts = urlsplit(value.strip().strip("'\"").rstrip("/").removesuffix("/chat/completions"))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must be a whole address, such as http://localhost:8080/v1")
    return parts._replace(path=parts.path or "/v1").geturl()


_Folder = Annotated[Path, BeforeValidator(_folder)]
_Name = Annotated[str | None, BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)]


class Settings(BaseSettings):
    """docs/settings.md describes each field."""

    model_config = SettingsConfigDict(env_prefix="REELSEEK_", env_ignore_empty=True, extra="forbid", frozen=True)

    library: _Folder = Field(default_factory=lambda: platformdirs.user_data_path("reelseek") / "library")
    model_cache: _Folder = Field(default_factory=lambda: platformdirs.user_cache_path("reelseek") / "models")
    preset: Annotated[Literal["default", "gpu"], BeforeValidator(_word)] = "default"
    channels: Annotated[tuple[str, ...], NoDecode, BeforeValidator(split_names)] = ("description", "visual", "speech")
    visual_model: str | None = None
    text_model: str | None = None
    speech_model: str = "openai/whisper-small"
    frame_interval_s: float = Field(default=2.5, ge=0.25, le=30)
    runtime: Annotated[str, BeforeValidator(_word)] = "auto"
    exact_frames: bool = False
    api_key: SecretStr | None = None
    triton_url: str | None = Field(default=None, repr=False)
    milvus_uri: str | None = Field(default=None, repr=False)  # it may hold a password
    milvus_token: SecretStr | None = None
    milvus_ef: int = Field(default=512, ge=16, le=32_768)
    database_url: SecretStr | None = None
    deadline_s: float = Field(default=5, gt=0, le=600)
    max_searches: int = Field(default=128, ge=1)
    query_cache: int = Field(default=4096, ge=0)
    result_cache_s: float = Field(default=300, ge=0, allow_inf_nan=False)
    llm_url: Annotated[str | None, BeforeValidator(_endpoint)] = Field(default=None, repr=False)
    llm_api_key: SecretStr | None = None
    llm_model: _Name = None
    llm_router_model: _Name = None
    llm_rerank_model: _Name = None
    llm_vision: bool = False
    llm_audio: bool = False
    llm_context: int = Field(default=16_000, ge=2_000)
    llm_deadline_s: float = Field(default=30, gt=0, le=3600)
    rerank_frames: bool = False
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_word)] = "info"

    @property
    def models(self) -> tuple[str, str, str]:
        """Those that a new library uses."""
        return self.visual_model or DEFAULT_VISUAL_MODEL, self.text_model or DEFAULT_TEXT_MODEL, self.speech_model

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, InitSettingsSource(settings_cls, _read_file())


def settings_file() -> Path:
    return Path(os.environ.get("REELSEEK_CONFIG") or platformdirs.user_config_path("reelseek") / "config.toml")


def load_settings(**given: Any) -> Settings:
    """A value of None counts as not given."""
    try:
        settings = Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problems = "; ".join(f"{problem['loc'][0]}: {problem['msg'].lower()}" for problem in error.errors())
        raise UsageError(f"wrong setting, in a flag, a REELSEEK_ variable or {settings_file()}: {problems}.") from None
    unset = {name: value for name, value in _PRESETS[settings.preset].items() if name not in settings.model_fields_set}
    return settings.model_copy(update=unset)


def _read_file() -> dict[str, Any]:
    path = settings_file()
    if not path.exists() and not os.environ.get("REELSEEK_CONFIG"):
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"the settings file {path} cannot be read as TOML in UTF-8: {error}") from error
