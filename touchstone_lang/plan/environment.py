"""Where an agent works."""

from touchstone_lang.plan.base import Frozen, Secret

WORKDIR = "/app"
FOREIGN = "harbor:"  # how the name of an environment with a `task` begins


class FileSet(Frozen):
    """Files from one source: a folder, a git commit, or texts written in the spec."""

    folder: str | None = None  # relative to the spec's
    only: tuple[str, ...] | None = None  # these paths in the folder, and not all of it
    digest: str = ""  # of the folder's files
    git: str | None = None  # a URL, or a path relative to the spec's folder
    commit: str | None = None
    texts: dict[str, str] = {}
    at: str = ""  # the subfolder that they go to

    def content(self) -> list[object]:
        """Moving a folder or a repository changes nothing that an agent sees."""
        return [self.digest, self.commit, self.texts, self.at]


class Environment(Frozen):
    name: str
    image: str | None = None
    dockerfile: str | None = None  # its text
    compose: str | None = None  # the text of a compose file
    context: FileSet | None = None  # the Dockerfile's folder
    files: tuple[FileSet, ...] = ()
    setup: tuple[str, ...] = ()
    hidden: tuple[FileSet, ...] = ()
    workdir: str = WORKDIR
    env: dict[str, str | Secret] = {}
    network: bool | tuple[str, ...] | None = None  # or the hosts allowed; None leaves it to where it runs
    cpus: int | None = None
    memory: int | None = None  # bytes
    storage: int | None = None
    gpus: int | None = None
    task: FileSet | None = None  # a Harbor task of someone else's, which stands for all of the above

    @property
    def needs_container(self) -> bool:
        return bool(self.image or self.dockerfile or self.compose or self.task)

    def given(self) -> object:
        """All of it that can change an attempt: not its name, and nothing that appears only for grading."""
        sets = {"files": self.files, "context": (self.context,), "task": (self.task,)}
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude={"name", "hidden", *sets})
        return [settings, *([each.content() for each in group if each] for group in sets.values())]
