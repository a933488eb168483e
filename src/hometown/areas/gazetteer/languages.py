"""Which language a text is in, and the countries where a language is written."""

from functools import cache
from threading import Lock
from typing import Any

import polars as pl

from hometown.areas.gazetteer.places import COUNTRY, DATA, places

# Old codes that Twitter kept, and languages that no detector tells apart.
_SAME_LANGUAGE = {
    **{"in": "id", "ms": "id", "iw": "he", "tl": "fil", "nb": "no", "nn": "no", "gsw": "de", "bar": "de"},
    **dict.fromkeys(("arz", "ary", "arq", "aeb", "apc", "acm", "ars"), "ar"),
    **dict.fromkeys(("yue", "wuu"), "zh"),
}
_NOT_WORDS = r"https?://\S+|[@#]\S+|\bRT\b"
_ENGLISH = r"(?i-u)\b(?:the|and|you|that|with|this|have|what|just|they|not|it's|i'm|don't)\b"
_LEAST_BYTES = 20
# A real language is ever plainer in a longer text, and made-up words or code are not.
_MOST_DOUBT, _DOUBTFUL_BYTES = 0.2, 10
_LOADING = Lock()


def language_code(marked: pl.Expr) -> pl.Expr:
    """A language without its region: "pt-BR" is "pt"."""
    return marked.str.to_lowercase().str.replace("[-_].*", "").replace(_SAME_LANGUAGE)


def detect_languages(texts: pl.Series) -> pl.Series:
    """Each text's code, by py3langid. It is null if the text is too short to be sure of."""
    words = texts.str.replace_all(_NOT_WORDS, "").str.strip_chars()
    # Most texts are plainly English, and the detector takes a hundred times longer to say so.
    is_english = words.str.count_matches(_ENGLISH) * 100 >= words.str.len_bytes().clip(100) * 1.5
    found = pl.select(pl.when(is_english).then(pl.lit("en"))).to_series()
    rows = (~is_english & (words.str.len_bytes() >= _LEAST_BYTES)).arg_true()
    if len(rows):
        with _LOADING:
            detector = _detector()
        language, probability = map(pl.Series, zip(*map(detector.classify, words[rows]), strict=True))
        is_sure = 1 - probability <= (_DOUBTFUL_BYTES / words[rows].str.len_bytes()).clip(0, _MOST_DOUBT)
        found = found.scatter(rows.filter(is_sure), language.filter(is_sure))
    return found


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    detector = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Or a language would share its probability with its own dialects.
    detector.set_languages({*detector.labels} & {*languages_by_country()["language"], "tl"})
    return detector


@cache
def languages_by_country() -> pl.DataFrame:
    """Each `language` in each country, the `place`.

    `of_country` is the share of the country's posts that are in it, and `of_language` the share of a usual
    corpus's posts in that language that are from the country.
    """
    countries = places().filter(kind=COUNTRY).select("place", country="code")
    return (
        pl.read_csv(DATA / "speakers.csv")
        .join(countries, on="country", maintain_order="left")
        .drop("country")
    )
