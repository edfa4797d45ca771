"""Why a trial is not an example to copy. The names are keys in the manifest."""

from enum import StrEnum


class LeftOut(StrEnum):
    OUTDATED = "outdated"
    NOT_REGRADED = "not_regraded"
    HELD_OUT = "held_out"
    ERROR = "error"
    DISTRUSTED_JUDGE = "distrusted_judge"
    CUT_OFF = "cut_off"
    NO_ROLE = "no_role"
    EMPTY = "empty"
    BROKE_REQUIRE = "broke_require"
    BELOW_THRESHOLD = "below_threshold"
    NO_TRACE = "no_trace"
    NOT_TEXT = "not_text"
    MALFORMED_CALL = "malformed_call"
    SECRET = "secret"
    NOT_TEACHER = "not_teacher"
    DUPLICATE = "duplicate"


WORDS = {
    LeftOut.OUTDATED: "of a case or a candidate that has changed since",
    LeftOut.NOT_REGRADED: "in need of a paid call to be graded as the spec is now",
    LeftOut.HELD_OUT: "held out",
    LeftOut.ERROR: "ended in an error",
    LeftOut.DISTRUSTED_JUDGE: "graded by a judge that did not pass its audit",
    LeftOut.CUT_OFF: "cut off",
    LeftOut.NO_ROLE: "by neither a teacher nor a student",
    LeftOut.EMPTY: "with an empty answer",
    LeftOut.BROKE_REQUIRE: "broke a `require`",
    LeftOut.BELOW_THRESHOLD: "below the threshold",
    LeftOut.NO_TRACE: "without a prompt or an answer on record",
    LeftOut.NOT_TEXT: "with an image, audio or a file in the prompt",
    LeftOut.MALFORMED_CALL: "with tool arguments that are not JSON",
    LeftOut.SECRET: "with a secret, or what looks like one, in the answer",
    LeftOut.NOT_TEACHER: "good, but not the teacher's",
    LeftOut.DUPLICATE: "the same as an earlier one",
}
