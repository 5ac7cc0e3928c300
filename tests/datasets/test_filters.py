"""A query's filter gives the same answer on every location, whatever part of it the location is given to do."""

from urllib.parse import urlencode

from support.bulk import EVERY_TYPE, Bulk

OBJECTS = [
    {"id": "a", "text": "abc", "whole": 1, "real": 0.1, "exact": "9.50", "flag": True, "day": "2026-01-30"},
    {"id": "A", "text": "ABC", "whole": 2**53 + 1, "real": 1e23, "exact": "10.00", "flag": False, "bytes": "aGk="},
    {"id": "a ", "text": "abc ", "whole": -(2**63), "real": -0.0, "exact": "-0.01", "moment": "2026-01-30T12:00:00Z"},
    {"id": "é", "text": "ábc", "exact": "12345678901234567890.000000000000000001", "day": "1999-12-31", "doc": {}},
    {"id": "q", "text": "x' or '1'='1\\", "whole": 0, "moment": "2026-01-30T12:00:00.000001Z"},
    {"id": "😀", "text": "😀", "moment": "2026-01-30T11:59:59.5Z"},
    {"id": "none"},
]
ANSWERS = {
    "id == 'a'": ["a"],
    "id in ['A', 'e', '😁']": ["A"],
    "id > 'a' && id < 'é'": ["a ", "none", "q"],
    "text == 'abc'": ["a"],
    "text > 'abc' && text < '\uffff'": ["a ", "é", "q"],
    "text <= 'ABC'": ["A"],
    "text == 'x'' or ''1''=''1\\'": ["q"],
    "text like '_bc'": ["a", "é"],
    "text like '_'": ["😀"],
    "text ilike 'ÁB%' || text ilike 'abc'": ["a", "A", "é"],
    "whole == 9007199254740993": ["A"],
    "whole == 9007199254740992": [],
    "whole > 0.5": ["a", "A"],
    "whole - 1 < -9223372036854775808": ["a "],
    "whole != 1 && whole is not null": ["A", "a ", "q"],
    "whole in [0, null]": ["é", "q", "😀", "none"],
    "1 / whole is null && whole is not null": ["q"],
    "real == 0.1": ["a"],
    "real == 0": ["a "],
    "real >= 1e23": ["A"],
    "exact == 9.5": ["a"],
    "exact > 9.5 && exact <= 10": ["A"],
    "exact < 0": ["a "],
    "exact > 12345678901234567890": ["é"],
    "exact in [12345678901234567890.000000000000000001, 10]": ["A", "é"],
    "exact == 12345678901234567890": [],
    "flag": ["a"],
    "flag == false": ["A"],
    "day < '2026-01-30'": ["é"],
    "day == '2026-01-30T00:00:00Z'": ["a"],
    "moment == '2026-01-30T13:00:00+01:00'": ["a "],
    "moment > '2026-01-30T12:00:00Z'": ["q"],
    "moment < '2026-01-30T12:00:00Z'": ["😀"],
    "moment >= '2026-01-30T11:59:59.500Z' && moment <= '2026-01-30 12:00'": ["a ", "😀"],
    "bytes == 'aGk='": ["A"],
    "doc is not null": ["é"],
    "version == 1 && created > '2020-01-01' && text is null": ["none"],
}


def test_every_location_gives_the_same_answers(shared_tc, location):
    shop = Bulk(shared_tc, {"Sample": EVERY_TYPE}, location)
    for item in OBJECTS:
        shop("POST", "/Sample", item).ok(201)

    def answer(text):
        return sorted(item["id"] for item in shop("GET", "/Sample?" + urlencode({"query": text})).ok()["items"])

    assert {text: answer(text) for text in ANSWERS} == {text: sorted(ids) for text, ids in ANSWERS.items()}
    assert "at character 10" in shop("GET", "/Sample?" + urlencode({"query": "whole == 'x'"})).refusal(400)
