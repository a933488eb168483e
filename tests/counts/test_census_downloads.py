"""Censuses in the layouts of statistics offices. All figures are made up."""

import zipfile

import geopandas
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from hometown import InputError
from hometown.api.count import choose_zones
from hometown.counts.census import read_census


def boxes(rows):
    shapes = [shapely.box(10 * number, 0, 10 * number + 1, 1) for number in range(len(rows))]
    return geopandas.GeoDataFrame(rows, geometry=shapes, crs=4326)


COUNTIES = boxes(
    [
        {"GEOID": "06037", "NAME": "Los Angeles", "STATE_NAME": "California"},
        {"GEOID": "17031", "NAME": "Cook", "STATE_NAME": "Illinois"},
        {"GEOID": "13075", "NAME": "Cook", "STATE_NAME": "Georgia"},
    ]
)
IN_COUNTIES = {"06037": 9_900_000, "17031": 5_200_000, "13075": 17_000}
IN_COUNTRIES = {"DE": 84_000_000, "GR": 10_400_000, "GB": 67_000_000}
CITIES = boxes([{"id": "E08000003", "name": "Manchester"}, {"id": "E08000035", "name": "Leeds"}])


def joined(zones, source, choice="", zone_id=None):
    opened = choose_zones(zones, zone_id)
    table = read_census(opened, source if isinstance(source, pd.DataFrame) else f"{source}{choice}", {}).table
    return dict(
        table.drop_nulls().join(opened.table.select("key", "zone"), on="key")["zone", "population"].rows()
    )


@pytest.fixture
def saved(tmp_path):
    def save(text, name="census.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


ACS = """\ufeff"GEO_ID","NAME","B01001_001E","B01001_001M","B01001_002E",
"Geography","Geographic Area Name","Estimate!!Total:","Margin of Error!!Total:","Estimate!!Total:!!Male:",
"0500000US01001","Autauga County, Alabama","58000","*****","28000",
"0500000US06037","Los Angeles County, California","9900000","*****","4900000",
"0500000US17031","Cook County, Illinois","5200000","*****","2500000",
"0500000US13075","Cook County, Georgia","17000","20","8000",
"""


@pytest.mark.parametrize(
    "text",
    [
        ACS,
        "SUMLEV,STATE,COUNTY,POPESTIMATE2022,POPESTIMATE2023,BIRTHS2023\n040,06,000,39000000,39000001,9\n"
        "050,06,037,1,9900000,9\n050,17,031,1,5200000,9\n050,13,075,1,17000,9\n050,06,031,1,150000,9\n",
        'Annual estimates,,\nGeographic Area,"Population Estimate (as of July 1)",\n,2022,2023\n'
        '".Los Angeles County, California",1,"9,900,000"\n".Cook County, Illinois",1,"5,200,000"\n'
        '".Cook County, Georgia",1,"17,000"\nNote: made up,,\n',
        'Label (Grouping),"Los Angeles County, California!!Estimate","Los Angeles County, California!!Margin '
        'of Error","Cook County, Illinois!!Estimate","Cook County, Georgia!!Estimate"\n'
        'Total,"9,900,000",*****,"5,200,000","17,000"\n',
        "state;county;Population (thousands)\nCalifornia;Los Angeles;9900,0\n"
        "Illinois;Cook;5200\nGeorgia;Cook;17\n",
        "fips,year,sex,value\n6037,2020,Male,1\n6037,2020,Total,9900000\n17031,2020,Total,5200000\n"
        "13075,2010,Total,1\n13075,2020,Total,17000\n",
    ],
    ids=["two header rows", "codes in two columns", "names with states", "on screen", "thousands", "long"],
)
def test_us_counties(saved, text):
    assert joined(COUNTIES, saved(text)) == IN_COUNTIES


def test_an_archive_with_its_notes(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "download.zip", "w") as archive:
        archive.writestr("B01001-Column-Metadata.csv", "Column Name,Label\nGEO_ID,Geography\n")
        archive.writestr("B01001-Table-Notes.txt", "Sex by age\n\nSurvey: made up; 2022\n")
        archive.writestr("B01001-Data.csv", ACS)
    assert joined(COUNTIES, path) == IN_COUNTIES
    assert joined(COUNTIES, path, ":B01001_002E")["13075"] == 8_000


EUROSTAT = (
    "freq,unit,sex,geo\\TIME_PERIOD\t2019 \t2023 \nA,NR,F,DE\t1 \t1 \nA,NR,T,DE\t83000000 \t84000000 b\n"
    "A,NR,T,EL\t10700000 p\t10400000 ep\nA,NR,T,UK\t67000000 \t: c\nA,NR,T,EU27_2020\t4 \t4 \n"
)


@pytest.mark.parametrize(
    "text",
    [
        EUROSTAT,
        "DATAFLOW,LAST UPDATE,unit,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG\n"
        + "".join(
            f"ESTAT:X(1.0),01/02/24 23:00:00,THS:Thousand,{geo},{year},{value},p\n"
            for geo, value in {"DE:Germany": 84000, "EL:Greece": 10400.0, "UK:United Kingdom": 67000}.items()
            for year, value in ((2018, 5), (2019, value))
        ),
        '"Data Source","Indicators",\n\n"Last Updated Date","2025-07-01",\n\n'
        '"Country Name","Country Code","Indicator Name","2022","2023","2024",\n'
        '"Germany","DEU","Population, total","1","84000000","",\n'
        '"World","WLD","Population, total","8","8","",\n'
        '"Greece","GRC","Population, total","1","10400000","",\n'
        '"UK","GBR","Population, total","1","67000000","",\n',
        "Series Name,Country Code,2023 [YR2023]\n"
        + "".join(
            f'"Population, total",{code},{value}\nPopulation growth (annual %),{code},0.4\n'
            for code, value in {"DEU": 84000000, "GRC": 10400000, "GBR": 67000000, "ERI": ".."}.items()
        )
        + ",,\nData from database: made up,,\n",
        "LocID,Variant,Time,PopMale,PopFemale,PopTotal\n"
        + "".join(
            f"{code},Medium,{year},1.5,1.5,{value if year == 2024 else 7.5}\n"
            for code, value in {276: 84000.0, 300: 10400.0, 826: 67000.0}.items()
            for year in (2023, 2024, 2050, 2100)
        ),
        "Country or Area,Year(s),Value\nGermany,2023,84000\nGreece,2023,10400\n"
        "United Kingdom of Great Britain and Northern Ireland,2023,67000\n",
        "T02,Population and density,,\nRegion/Country/Area,,Year,Series,Value\n"
        + "".join(
            f"{code},{name},2022,Population mid-year estimates (millions),{value}\n"
            f"{code},{name},2022,Population mid-year estimates for males (millions),1.5\n"
            for code, name, value in [
                (276, "Germany", 84),
                (300, "Greece", 10.4),
                (826, "United Kingdom", 67),
            ]
        ),
        "Entity,Code,Year,Population (historical)\nGermany,DEU,-2100,5\nGermany,DEU,1800,18000000\n"
        "Germany,DEU,2023,84000000\nGreece,GRC,2023,10400000\nBritain,GBR,2023,67000000\n",
        "REF_DATE,GEO,VALUE\n2024-04,DE,84000000\n2024-01,DE,1\n2024-04,GR,10400000\n2024-04,GB,67000000\n",
    ],
    ids=["Eurostat", "SDMX", "World Bank", "DataBank", "UN", "UNdata", "UN yearbook", "history", "quarters"],
)
def test_countries(saved, text):
    assert joined("countries", saved(text)) == pytest.approx(IN_COUNTRIES)


def test_a_file_of_countries_is_joined_on_any_of_their_codes(saved, caplog):
    zones = boxes([{"ISO_A3": "DEU", "NAME": "D"}, {"ISO_A3": "-99", "NAME": "Greece"}])
    assert joined(zones, saved(EUROSTAT), zone_id="ISO_A3") == {"DEU": 84_000_000, "Greece": 10_400_000}


def test_the_year_is_said_and_can_be_chosen(saved, caplog):
    path = saved(EUROSTAT, "census.tsv")
    joined("countries", path)
    assert "of an earlier year: GB" in caplog.text
    assert joined("countries", path, ":2019")["DE"] == 83_000_000
    assert joined("countries", path, ":2019:F") == {"DE": 1}
    with pytest.raises(InputError, match=r"no figures for 1999.*2019 to 2023"):
        joined("countries", path, ":1999")


def test_regions_are_found_by_their_codes_and_other_names():
    states = pd.DataFrame({"state": ["CA", "GA", "DE"], "pop": [39, 11, 1]})
    assert joined("regions:US", states) == {"US-CA": 39, "US-GA": 11, "US-DE": 1}
    lands = pd.DataFrame({"land": ["Bavaria", "Hesse", "Berlin"], "pop": [13, 6, 4]})
    assert joined("regions:DE", lands) == joined("regions", lands) == {"DE-BY": 13, "DE-HE": 6, "DE-BE": 4}


@pytest.mark.parametrize(
    ("zones", "text"),
    [
        ("regions:AT", "geo,OBS_VALUE\nAT1,4000000\nAT2,1800000\n"),
        ("regions:US", 'NAME,Total\n"Cook County, Illinois",5200000\n"Kern County, California",900000\n'),
    ],
    ids=["NUTS codes are not ISO's", "a county is not its state"],
)
def test_a_census_of_other_areas_is_refused(saved, zones, text):
    with pytest.raises(InputError, match="no column holds the zones' ids"):
        joined(zones, saved(text))


def test_of_numbered_sheets_the_one_titled_total_is_taken(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "eurostat.xlsx") as book:
        for number, (sex, people) in enumerate({"Males": 41, "Total": 84, "Females": 43}.items()):
            rows = [["Age class", "Total", None], ["Sex", sex, None], ["TIME", "2023", None]]
            rows += [["GEO (Labels)", None, None], ["Germany", people, "p"], ["Greece", 10, None]]
            pd.DataFrame(rows).to_excel(book, sheet_name=f"Sheet {number}", header=False, index=False)
    assert joined("countries", path) == {"DE": 84, "GR": 10}


def test_the_sheet_of_everyone_is_taken_or_another_by_its_name(tmp_path):
    def workbook(sheets):
        with pd.ExcelWriter(path := tmp_path / "census.xlsx") as book:
            pd.DataFrame([["Made up"]]).to_excel(book, sheet_name="Cover", header=False, index=False)
            for sheet, people in sheets.items():
                rows = [[sheet], ["Rounded to the nearest thousand"], ["Code", "Name", "All ages", 0, 1]]
                rows += [["E08000003", "Manchester", people, 7, 7], ["E08000035", "Leeds", 2 * people, 8, 8]]
                pd.DataFrame(map(pd.Series, rows)).to_excel(book, sheet_name=sheet, header=False, index=False)
        return path

    path = workbook({"MYE2 - Females": 300, "MYE2 - Persons": 500, "MYE2 - Males": 200})
    assert joined(CITIES, path) == {"E08000003": 500, "E08000035": 1_000}
    assert joined(CITIES, path, ":MYE2 - Males")["E08000003"] == 200
    assert joined(CITIES, path, ":MYE2 - Males:All ages")["E08000003"] == 200
    assert joined(CITIES, workbook({"Mid-2021": 300, "Mid-2022": 400}))["E08000003"] == 400
    with pytest.raises(InputError, match=r"FILE:SHEET.*Table 1, Table 2"):
        joined(CITIES, workbook({"Table 1": 300, "Table 2": 400}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("zone,year,value\nManchester,2020,N\nLeeds,2020,800\n", [800]),
        ("zone,anno,abitanti\nManchester,2020,500\nLeeds,2021,(X)\n", [500]),
        ("zone,population\nManchester,2015\nLeeds,1998\n", [2015, 1998]),
        ("zone,Population (thousands)\nManchester,568.5\nLeeds,822\n", [568_500, 822_000]),
        ("Population in millions\nzone,2021\nManchester,0.5\nLeeds,0.8\n", [500_000, 800_000]),
        ('zone,Population (\'000)\nManchester,"1,568"\nLeeds,822\n', [1_568_000, 822_000]),
        ("zone,area_km2,Population density,count\nManchester,115,4900,568\nLeeds,552,1400,822\n", [568, 822]),
    ],
)
def test_a_year_or_a_unit_is_not_taken_for_people(saved, text, expected):
    assert list(joined(CITIES, saved(text)).values()) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("zone,year\nManchester,2020\nLeeds,2020\n", "which column"),
        ("zone,year,value\nManchester,2020,N\nLeeds,2020,N\n", "no residents"),
        ("zone,density\nManchester,4900\nLeeds,1400\n", "which column"),
        ("zone,unit,value\nManchester,PC,4.5\nLeeds,PC,6\n", "`PC`"),
        ("zone,Population (thousands)\nManchester,1.568\nLeeds,822\n", "could be a fraction"),
        ("zone,sex,value\nLeeds,F,400\nLeeds,M,390\n", "differ in `sex`: F, M"),
        ("zone,population\nManchester,568\nLeeds,822,000\n", "more cells than"),
    ],
)
def test_what_may_not_be_people_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        joined(CITIES, saved(text))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.permutations(range(5)),
    st.sampled_from(",;\t"),
    st.integers(0, 3),
    st.lists(st.integers(1, 10**7), min_size=3, max_size=3),
)
def test_neither_titles_nor_the_order_of_columns_matter(tmp_path_factory, order, separator, titles, people):
    rows = [["year", "state", "county", "population", "rank"]]
    for number, (county, count) in enumerate(zip(COUNTIES.itertuples(), people, strict=True)):
        rows.append([2020, county.STATE_NAME, county.NAME, count, number + 1])
    lines = ["A made-up census"] * titles + [
        separator.join(str(row[place]) for place in order) for row in rows
    ]
    (path := tmp_path_factory.mktemp("census") / "census.csv").write_text("\n".join(lines))
    assert joined(COUNTIES, path) == dict(zip(COUNTIES["GEOID"], people, strict=True))


def test_the_samples(shared):
    folder = shared / "samples/census"
    assert joined(COUNTIES, folder / "us_counties.csv") == {"06037": 9_900_000, "17031": 5_200_000}
    for zones in ("regions", "regions:US", shared / "data/zones/us_states.geojson"):
        assert sorted(joined(zones, folder / "us_states.csv").values()) == [12_700_000, 39_000_000]
    for zones in ("countries", shared / "data/zones/world_countries.geojson"):
        for name, choice in (("eurostat.csv", ""), ("eurostat.tsv", ":2019")):
            assert sorted(joined(zones, folder / name, choice).values()) == [
                10_700_000,
                66_600_000,
                83_000_000,
            ]
        assert sum(joined(zones, folder / "world_bank.csv").values()) == 463_000_000
    assert joined(folder / "zones.kml", folder / "ons.xlsx") == {"Manchester": 568_000, "Leeds": 822_000}
    districts = joined(folder / "districts.geojson", folder / "districts.csv", zone_id="NAME_2")
    assert districts == {"Aurangabad (Maharashtra)": 3_700_000, "Pune": 9_400_000}
