"""Settings: an argument or flag first, then REELSEEK_* in the environment, then a TOML file."""

import os
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urlsplit

import platformdirs
from pydantic import BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, InitSettingsSource, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from reelseek.errors import UsageError

if TYPE_CHECKING:
    from reelseek.types import Medium

DEFAULT_VISUAL_MODEL = "google/siglip2-base-patch16-224"
DEFAULT_TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_SOUND_MODEL = "laion/clap-htsat-fused"
DEFAULT_MODELS: dict[Medium, str] = {
    "visual": DEFAULT_VISUAL_MODEL,
    "text": DEFAULT_TEXT_MODEL,
    "sound": DEFAULT_SOUND_MODEL,
}
_LANGUAGE_MODELS = ("llm_model", "llm_router_model", "llm_rerank_model", "llm_caption_model", "llm_translation_model")
_PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "quality": {"visual_model": "google/siglip2-large-patch16-256"},
    "gpu": {"visual_model": "Qwen/Qwen3-VL-Embedding-2B", "speech_model": "openai/whisper-large-v3-turbo"},
    "v-agent": {
        "visual_model": "NCSOFT/GME-VARCO-VISION-Embedding",
        "channels": ("visual", "document"),
        "search_channels": ("visual", "document"),
        "video_frames": 48,
        "fusion": "mean",
        "rerank": True,
    },
    "av-rag": {
        "channels": ("visual", "sound", "caption"),
        "search_channels": ("visual", "sound", "caption", "description"),
        "fusion": "mean",
    },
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
_Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(split_names)]
_Name = Annotated[str | None, BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)]


class Settings(BaseSettings):
    """docs/settings.md describes each field."""

    model_config = SettingsConfigDict(env_prefix="REELSEEK_", env_ignore_empty=True, extra="forbid", frozen=True)

    library: _Folder = Field(default_factory=lambda: platformdirs.user_data_path("reelseek") / "library")
    model_cache: _Folder = Field(default_factory=lambda: platformdirs.user_cache_path("reelseek") / "models")
    preset: Annotated[Literal["default", "quality", "gpu", "v-agent", "av-rag"], BeforeValidator(_word)] = "default"
    channels: _Names = ("description", "visual", "sound", "screen", "speech")
    search_channels: _Names = ()
    fusion: Annotated[Literal["best", "mean"], BeforeValidator(_word)] = "best"
    rerank: bool = False
    visual_model: str | None = None
    text_model: str | None = None
    sound_model: str | None = None
    speech_model: str = "openai/whisper-small"
    frame_interval_s: float = Field(default=2.5, ge=0.25, le=30)
    runtime: Annotated[str, BeforeValidator(_word)] = "auto"
    exact_frames: bool = False
    video_frames: int = Field(default=0, ge=0, le=256)
    api_key: SecretStr | None = None
    write_api_key: SecretStr | None = None
    uploads: _Folder | None = None
    max_upload_gb: float = Field(default=200, gt=0, allow_inf_nan=False)
    max_requests_per_s: int = Field(default=2000, ge=1)
    stall_s: float = Field(default=600, gt=0, le=86_400)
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
    llm_caption_model: _Name = None
    llm_translation_model: _Name = None
    llm_vision: bool = False
    llm_audio: bool = False
    llm_context: int = Field(default=16_000, ge=2_000)
    llm_deadline_s: float = Field(default=30, gt=0, le=3600)
    rerank_frames: bool = False
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_word)] = "info"

    @property
    def upload_folder(self) -> Path | None:
        """None where replicas share a database and no folder: only one of them would see an upload."""
        return self.uploads or (None if self.database_url else self.library / "uploads")

    def named_encoder(self, medium: Medium) -> str | None:
        return {"visual": self.visual_model, "text": self.text_model, "sound": self.sound_model}[medium]

    def encoder(self, medium: Medium) -> str:
        """The one that a new library uses."""
        return self.named_encoder(medium) or DEFAULT_MODELS[medium]

    @property
    def encoders(self) -> dict[Medium, str]:
        hears = "sound" in self.channels
        return {medium: self.encoder(medium) for medium in DEFAULT_MODELS if hears or medium != "sound"}

    @property
    def models(self) -> list[str]:
        return [*self.encoders.values(), self.speech_model]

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
    if (named := [name for name in _LANGUAGE_MODELS if getattr(settings, name)]) and not settings.llm_url:
        raise UsageError(
            f"{named[0]} is set, but llm_url is not. Say where messages and transcripts may be sent: "
            "for OpenAI, set REELSEEK_LLM_URL=https://api.openai.com/v1."
        )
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
