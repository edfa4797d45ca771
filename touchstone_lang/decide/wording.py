"""Figures as they read in the reasons that decisions give."""

from collections.abc import Sequence

from touchstone_lang.decide.interval import Interval


def percent(share: float) -> str:
    return f"{_trimmed(share * 100)}%"


def points(share: float) -> str:
    amount = _trimmed(abs(share) * 100)
    return f"{amount} point{'' if amount == '1' else 's'}"


def signed(share: float) -> str:
    amount = _trimmed(abs(share) * 100)
    return amount if amount == "0" else f"{'-' if share < 0 else '+'}{amount}"


def change(difference: float, interval: Interval) -> str:
    return f"{signed(difference)} points, 95% interval {signed(interval[0])} to {signed(interval[1])}"


def rate(figure: float, interval: Interval) -> str:
    return f"{percent(figure)}, 95% interval {percent(interval[0])} to {percent(interval[1])}"


def dollars(amount: float) -> str:
    if amount >= 1 or amount == 0:
        return f"${amount:,.2f}"
    whole, _, places = f"{float(f'{amount:.3g}'):.12f}".rstrip("0").partition(".")
    return f"${whole}.{places:0<2}"


def seconds(duration: float) -> str:
    return f"{duration * 1000:.3g} ms" if duration < 0.9995 else f"{duration:,.1f} s"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _trimmed(amount: float) -> str:
    """One place, or as many as keep a figure that is not 0 or 100 from reading as one."""
    amount = round(amount, 7)
    for places in range(1, 4):
        text = f"{amount:.{places}f}".rstrip("0").rstrip(".")
        if text not in ("0", "100") or amount in (0, 100):
            break
    return text
