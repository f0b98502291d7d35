"""Phrases, numbers and times, in the language and the time zone of one reader."""

import re
import tomllib
from datetime import datetime, tzinfo
from functools import cache
from importlib.resources import files
from typing import Final

from markupsafe import Markup, escape

from rooqi_queue.web.dashboard.vocabulary import WORDS

ENGLISH, CHINESE = "en", "zh-Hans"

_WISH: Final = re.compile(r"(?:^|,)\s*(en|zh)(?:-[\w-]+)?\s*(?:;\s*q=([01](?:\.\d*)?)\s*)?(?=,|$)")
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_DAYS_WITHOUT_YEAR: Final = 180


def language_for(accept_language: str) -> str:
    """Of ours, the one that the header weighs most."""
    wishes = [(tag, float(weight or 1)) for tag, weight in _WISH.findall(accept_language.lower())]
    tag, weight = max(wishes, key=lambda wish: wish[1], default=(ENGLISH, 1))
    return CHINESE if tag == "zh" and weight else ENGLISH


@cache
def catalogue(language: str) -> dict[str, dict[str, str]]:
    """`phrases` are the dashboard's own, and `reasons` are sentences that the queue words."""
    if language == ENGLISH:
        return {"phrases": {}, "reasons": {}}
    return tomllib.loads((files(__package__) / f"{language}.toml").read_text(encoding="utf-8"))


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text))))


@cache
def _phrase(language: str, english: str) -> Markup:
    return _with_code(catalogue(language)["phrases"].get(english, english))


@cache
def _reasons(language: str) -> list[tuple[re.Pattern[str], str]]:
    reasons = []
    for english, translated in catalogue(language)["reasons"].items():
        pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.{1,200}?)", re.escape(english))
        end = "(?: |$)" if english.endswith(".") else ""  # a code may have dots in it
        reasons.append((re.compile(pattern + end), re.sub(r"{(\w+)}", r"\\g<\1>", translated)))
    return reasons


class Wording:
    def __init__(self, language: str, zone: tzinfo, now: float) -> None:
        self.language, self.now = language, datetime.fromtimestamp(now, zone)

    def say(self, phrase: str, **values: object) -> Markup:
        """A phrase of ours, in which `this` is code. The values stay text."""
        grouped = {"n": f"{values['n']:,}"} if "n" in values else {}
        return _phrase(self.language, phrase).format(**values | grouped)

    def count(self, one: str, many: str, n: int, **values: object) -> Markup:
        """Chinese has no plural, so only `many` is translated."""
        return self.say(one if n == 1 and self.language == ENGLISH else many, n=n, **values)

    def word(self, table: str, word: str, **values: object) -> str:
        return self.say(WORDS[table][word], **values) if word in WORDS[table] else word

    def reason(self, text: str) -> Markup:
        """Sentences that the catalogue does not know stay in English."""
        for pattern, translated in _reasons(self.language):
            text = pattern.sub(translated, text)
        return _with_code(text)

    def local(self, time: datetime) -> datetime:
        return time.astimezone(self.now.tzinfo)

    def day(self, time: datetime) -> Markup:
        time = self.local(time)
        if abs((time - self.now).days) < _DAYS_WITHOUT_YEAR:
            return self.say("{t:%b} {t.day}", t=time)
        return self.say("{t:%b} {t.day}, {t.year}", t=time)

    def exact(self, time: datetime) -> Markup:
        return Markup("{} {:%H:%M:%S}").format(self.day(time), self.local(time))

    def relative(self, time: datetime) -> Markup:
        ago = self.now.timestamp() - time.timestamp()
        seconds = abs(ago)
        if seconds >= 7 * _DAY:
            return self.day(time)
        if seconds < _MINUTE:
            return self.say("just now") if ago >= 0 else self.say("within a minute")
        if seconds < _HOUR:
            span = self.say("{n} min", n=round(seconds / _MINUTE))
        elif seconds < _DAY:
            span = self.count("{n} hour", "{n} hours", round(seconds / _HOUR))
        else:
            span = self.count("{n} day", "{n} days", round(seconds / _DAY))
        return self.say("{span} ago", span=span) if ago > 0 else self.say("in {span}", span=span)
