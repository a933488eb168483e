"""Ways to name a place in a bio, written for this project. They teach what the real bios show too seldom.

`{home}` stands for where the account lives, `{other}` for another place, and `{origin}` for one that is
the home four times in ten. With `_country` or `_flag` they stand for that place's country or its flag.
"""

# By the countries whose places fill them.
PHRASINGS = {
    "US GB CA AU IE NZ IN ZA NG PH": """
        📍 {home}; 📍{home}; {home} 📍; 🏠 {home}; 📍 {home_country};
        based in {home}; Based in {home_country};
        {home}-based; {home} based illustrator; I live in {home};
        I live in {home_country}; i live near {home};
        Living in {home} with my family; Lives in {home}; Currently in {home};
        {home} resident; Located in {home};
        Nurse in {home}; Just moved to {home}; {home}; {home}, {home_country}; {home_country}; {home_flag};
        {other} → {home}; {other} -> {other} -> {home}; {other} ✈️ {home}; {other} to {home};
        {other_flag} ➡️ {home_flag}; {other_flag} in {home_flag}; {other_flag} living in {home};
        From {other}, living in {home}; from {other_country}, based in {home}; Born in {other}, now in {home};
        {home} via {other}; {other} born, {home} based; Originally from {other}. Now {home};
        {other} native living in {home}; {home}, formerly {other}; 📍 {home} | next stop {other};
        Born in {origin}; From {origin}; {origin} native; {origin} born and raised; Grew up in {origin};
        Formerly of {other}; Used to live in {other}; previously {other}; University of {origin} alum;
        Student at the University of {home}; PhD student in {home}; Professor at {home} University;
        I love {other}; ❤️ {other}; {other} fan; Dreaming of {other}; Next trip: {other}; Visiting {other};
        I love {other_country}; Travelled to {other_country}, {other_country} and {other_country};
        Free {other_country}; Stand with {other_country}; Solidarity with {other}; I support {other_country};
        {other_country} history; Historian of {other};
        Learning about {other_country}; {other} FC; {origin} United;
        🇺🇦; 🇵🇸; 🇮🇱; 🇺🇦 🇵🇸; free palestine; Free Gaza; Slava Ukraini 🇺🇦; Stand with Ukraine; {home_flag} 🇺🇦;
        Author of {other}; Creator of The {other} Mystery; Fan of {other}; Writer of Escape from {other};
        {other} Comics; Published by {other} Press; Seen in the {other} Times;
        The {other} Project; {other} Smith;
        {other} style pizza; {other_flag} {other_flag} {other_flag} {other_flag}""",
    "DE AT CH": """
        wohne in {home}; Lebt und arbeitet in {home}; Ich wohne bei {home};
        Lehrerin aus {home}; Zuhause in {home};
        Geboren in {other}, jetzt in {home}; Raum {home}; Ich liebe {other}; gebürtig aus {origin}""",
    "BR PT": """
        moro em {home}; Morando no {home};
        Nascido em {other}, vivendo em {home}; Sou de {origin}; Amo {other};
        torcedor do {origin}; Professora em {home}""",
    "ES MX AR CO CL": """
        vivo en {home}; Viviendo en {home}; De {other}, viviendo en {home};
        Nacido en {origin}; Periodista en {home};
        hincha de {origin}; Amo {other}; radicada en {home}""",
    "FR BE": """j'habite à {home}; Basé à {home}; Née à {other}, vit à {home};
        originaire de {origin}; J'aime {other}""",
    "IT": "vivo a {home}; Abito a {home}; Nato a {other}, vivo a {home}",
    "NL": "woont in {home}; Ik woon in {home}; geboren in {origin}",
    "ID MY": """tinggal di {home}; domisili {home};
        asal {other}, tinggal di {home}; asli {origin}; cinta {other}""",
    "PH": "nakatira sa {home}; taga {home}",
    "TR": "{home} yaşıyorum; {other} doğumlu, {home} yaşıyor",
    "RU UA": "живу в {home}; родом из {other}, живу в {home}; люблю {other}",
    "SA EG KW": "مقيم في {home}; ساكن في {home}; من {other} مقيم في {home}; عاشق {other}; من سكان {home}",
    "JP": """
        {home}在住; {home}住み; {home}に住んでいます; {other}出身、{home}在住;
        {other}生まれ{home}住み; {origin}出身;
        {other}→{home}; {other}が好き; {other}公演参戦; {other}旅行""",
    "CN TW": "现居{home}; 坐标{home}; 住在{home}; 来自{other}，现居{home}",
    "KR": "{home} 거주; {home} 살아요; {other} 출신, {home} 거주; {other} 여행",
    "TH": "อยู่{home}; อาศัยอยู่ {home}; พิกัด {home}",
}
SCRIPTS = {
    "RU UA": "Cyrillic",
    "SA EG KW": "Arabic",
    "JP": "Han",
    "CN TW": "Han",
    "KR": "Hangul",
    "TH": "Thai",
}
AROUND = (
    "; ; Dad; she/her; Coffee, books and dogs; Opinions are my own; 24; "
    "Illustrator and gamer; Retired engineer"
)
BETWEEN = " | ", ". ", "\n", " • ", ", "
