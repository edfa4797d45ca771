"""What the room does when a reviewer says what a judge should have said."""

from touchstone_lang.errors import UserError
from touchstone_lang.grading.judging.spelling import verdict_named
from touchstone_lang.report.wording import counted
from touchstone_lang.results.run import TrialDetail
from touchstone_lang.review import narration
from touchstone_lang.review.commands import Command
from touchstone_lang.review.dialogue import Dialogue
from touchstone_lang.review.gold import label_edits
from touchstone_lang.review.room import sentence


def label_lone_judge(talk: Dialogue, detail: TrialDetail, wanted: str) -> None:
    """Where one audited yes-or-no judge is all the grading, a verdict on the trial is a label for the judge."""
    snapshot, findings = talk.room.bench.snapshot, narration.findings_of(detail.grade["lines"])
    if len(findings) != 1 or len(snapshot.site(talk.key).lines) != 1:
        return
    judge, site = snapshot.graded.plan.judges[findings[0][0]["judge"]], snapshot.site(talk.key)
    fair = judge.audit and judge.audit.path and (talk.is_sampled or not judge.audit.random_sample)
    if fair and judge.form == "yes_no" and site.judge_of(site.lines[0]):
        try:
            on_label(talk, Command(verb="label", verdict="right" if wanted == detail.result.outcome else "wrong"))
        except UserError as error:
            talk.tell(sentence(error.message))


def on_label(talk: Dialogue, command: Command) -> None:
    key, findings = talk.key, narration.findings_of(talk.detail().grade["lines"])
    number = command.finding or (len(findings) == 1)
    if not 0 < number <= len(findings):
        hint = "say which, as in “judge 2 is wrong”" if findings else ""
        raise UserError("there are several verdicts" if findings else "no judge graded this trial", hint)
    note, finding = findings[number - 1]
    judge = talk.room.bench.snapshot.graded.plan.judges[note["judge"]]
    others = [each for each in judge.verdicts if each != finding["verdict"]]
    relative = {"right": finding["verdict"], "wrong": others[0] if len(others) == 1 else None}
    label = verdict_named(command.verdict, judge.verdicts) or relative.get(command.verdict)
    if label is None:
        raise UserError("what should it have said?", f"say “the judge should say” one of: {', '.join(others)}")
    if judge.audit and judge.audit.random_sample and not talk.is_sampled:
        raise UserError(f"the gold file of {judge.name} is a random sample, and this trial was not drawn at random")
    words = f"Label {key[1]} as “{label}” for the judge {judge.name}."
    criterion, bench = finding["criterion"], talk.room.bench
    if change := bench.change(lambda now: label_edits(now, key, note, criterion, label), words, talk.name):
        talk.made.add(change)
    talk.labels[int(number)] = label
    trust = next(each for each in talk.room.bench.snapshot.graded.decision.judges if each.judge == judge.name)
    kappa = trust.agreement and trust.agreement.kappa.value
    figure = "" if kappa is None else f", and its kappa is {kappa:.2f}"
    talk.tell(f"The judge {judge.name} now has {counted(trust.rows, 'label')}{figure}.")
