"""Names in a location that do not say where anybody lives: in slogans, streets, and schools' names."""

import polars as pl

from hometown.areas.gazetteer.matching import Found, spelled
from hometown.io.tables.values import MISSING

_BEFORE_A_CAUSE = (
    "free, liberate, save, defend, protect, support, boycott, stand with, stands with, standing with, "
    "solidarity with, pray for, praying for, prayers for, justice for, freedom for, peace for, glory to, "
    "hands off, god bless, long live, make, keep, stop, fuck, anti, pro, slava, слава, свободу, жыве, viva, "
    "vive la, vive le, arriba, forza, fuerza, força, sos, libérez, libertad para, solidarität mit, "
    "help, ceasefire in, war in, genocide in, eyes on, from the river, "
    "özgür, bebaskan, bela, تحيا, عاشت, الحرية, 光復, 光复, がんばれ, 頑張れ, がんばろう"
)
_AFTER_A_CAUSE = (
    "first, libre, livre, libera, lliure, will be free, will win, bleeds, "
    "great again, merdeka, zindabad, حرة, 加油"
)
_BEFORE_AN_ABSENCE = "not in, anywhere but, dreaming of, i was in, i were in, rather be in, no longer in"
_STREETS = "street, avenue, ave, road, rd, boulevard, blvd, lane, highway, hwy"
_INSTITUTIONS = (
    "university, univ, college, institute, academy, school, high school, hospital, library, bridge"
)
_OWN_WORDS = "the, at, of, in, near, north, south, east, west, northern, southern, eastern, western, central"
_COMMON_WORD = 5e-7  # as George is in film subtitles, and Sheffield is not


def without_missing_values(locations: pl.Series) -> pl.Series:
    """Blank the texts that hold only what programs write for no value, such as "nan" or "None, None"."""
    markers = "|".join(map(pl.escape_regex, [*MISSING, "nil", "undefined", "unknown"]))
    # In "Leeds, nan" a table's missing column was joined on. "Nan, Thailand" is a town.
    unjoined = locations.str.replace_all(r"\b(nan|NaN)\b", "")
    return unjoined.str.replace(rf"(?i)^(?:[\s,;|/]*(?:{markers})\b)*[\s,;|/>]*$", "")


def where_written_of(found: Found) -> pl.DataFrame:
    """The matches that may be the writer's place."""
    matches, entries, words = found

    def beside(phrases: str, *, after: bool) -> pl.Series:
        """Whether one of these stands right beside each match, in its part."""
        listed = spelled(phrases)
        edge, step = (pl.col("end") - 1, 1) if after else (pl.col("start"), -1)
        nearest = listed.str.split(" ").list.get(0 if after else -1)
        near = matches.select("match", "part", edge=edge.cast(pl.Int64), phrase=pl.lit(""))
        hits = []
        for distance in range(1, listed.str.count_matches(" ").to_numpy().max() + 2):
            at = (near["edge"] + step * distance).clip(0, words.height - 1)
            word = pl.lit(words["word"].gather(at))
            phrase = pl.concat_str(["phrase", word][::step], separator=" ").str.strip_chars()
            is_there = (words["part"].gather(at) == near["part"]) & (at == near["edge"] + step * distance)
            near = near.with_columns(phrase=phrase).filter(is_there)
            near = near.filter(pl.col("phrase").is_in(nearest.implode())) if distance == 1 else near
            hits.append(near.filter(pl.col("phrase").is_in(listed.implode()))["match"])
        return matches["match"].is_in(pl.concat(hits).implode())

    is_cause = pl.col("is_cause")
    causes = beside(f"{_BEFORE_A_CAUSE}, {_BEFORE_AN_ABSENCE}", after=False)
    causes |= beside(_AFTER_A_CAUSE, after=True)
    # Boston University is in Boston, but James Madison University is not in Madison.
    is_first = words["part"].is_first_distinct().gather(matches["start"]) | beside(_OWN_WORDS, after=False)
    is_surname = beside(_INSTITUTIONS, after=True) & ~is_first
    is_given_name = is_surname.shift(-1, fill_value=False) & (
        matches["end"] == matches["start"].shift(-1)
    ).fill_null(False)
    is_given_name &= matches["name"].is_in(
        entries.filter(pl.col("word_rate") >= _COMMON_WORD)["name"].implode()
    )
    is_named_after = beside(_STREETS, after=True) | is_surname | is_given_name
    cues = spelled(f"{_BEFORE_A_CAUSE}, {_AFTER_A_CAUSE}")
    is_cue, is_flag_of_cause = pl.col("name").is_in(cues.implode()), _are_flags_beside(found, cues)
    is_other = is_cause | is_named_after | is_flag_of_cause | (is_cue & is_cause.any().over("part"))
    marked = matches.with_columns(is_cause=causes).with_columns(is_other=is_other)
    marked = marked.with_columns(pl.col("is_alone") & ~pl.col("is_other").any().over("part"))
    kept = marked.filter(~pl.col("is_other")).drop("is_other", "is_cause")
    return kept.drop("match").with_row_index("match")


def _are_flags_beside(found: Found, cues: pl.Series) -> pl.Series:
    """Which matches are flags in a text with a slogan, whose own names the gazetteer may lack."""
    is_flag = found.matches["name"].str.contains("^flag..$")
    flagged = found.words.join(found.matches.filter(is_flag), on="text", how="semi", maintain_order="left")
    texts = flagged.group_by("text").agg(word=" " + pl.col("word").str.join(" ") + " ")
    with_slogan = texts.filter(pl.col("word").str.contains_any([f" {cue} " for cue in cues]))["text"]
    return is_flag & found.matches["text"].is_in(with_slogan.implode())
