"""The methods of "Home Location Estimation Using Weather Observation Data", and its two baselines.

`weather_match.WeatherMatch`, `baselines.WordSum` and `baselines.PostVote` follow
`hometown.areas.interfaces.Published`. Their options, in `Study.options`, are `lexicon` (a file, or a list
of words) and, for weather-match, `export_lexicon` (a file to write).
"""
