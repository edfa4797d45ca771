import pytest

from tests.editor.client import Editor

FILES = {
    "rows.csv": "question,answer,Full name\nWhat is 1 + 1?,2,Two\n",
    "ours.tstone": "# Says it politely.\ngrader polite(word: string, times: number = 1) {\n"
    '  require contains(output, word)\n}\n\nlet greeting = "hello"\n',
    "prompts/ask.txt": "Answer {{ row.question }}\n",
}


@pytest.fixture(scope="session")
def running_editor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("é folder")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    editor = Editor(folder)
    yield editor
    editor.quit()


@pytest.fixture
def editor(running_editor):
    yield running_editor
    running_editor.close_all()
