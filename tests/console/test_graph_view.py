"""Where the graph opens, and what its cards point out."""

from playwright.sync_api import expect

from support.pipelines import Feed, transformer
from support.product import python_file, wait_until

READABLE_CARD_WIDTH = 208 * 0.7


def expect_readable(console, function):
    card = console.card(function)
    expect(card).to_be_in_viewport(ratio=0.99)
    # The view zooms out and in again on its way to a card.
    wait_until(lambda: (box := card.bounding_box()) and box["width"] >= READABLE_CARD_WIDTH)
    expect(card).to_be_in_viewport(ratio=0.99)


def test_the_panel_hides_no_card_and_a_failure_stands_until_a_commit(console):
    tc, feed = console.tc, Feed(console.tc)
    steps = [transformer(f"s{n}", [f"s{n - 1}" if n else "t"]) for n in range(3)]
    tc.apply(feed.files | {"src/steps.py": python_file(*steps, transformer("end", ["s2"], "raise ValueError('no')"))})
    feed.publish(1, code=8)
    tc("fn", "disable", "src/end")
    console.open("default")
    console.has_status("src/end", "failed")
    console.card("src/s0").get_by_role("button").click()
    expect(console.button("Trigger")).to_be_visible()
    for function in ("src/load", "src/end"):
        expect(console.card(function)).to_be_in_viewport(ratio=0.99)
    console.link("See the error").click()
    console.shows("ValueError: no")
    console.page.go_back()
    console.card("src/s1").get_by_role("link", name="Open its page").click()
    console.titled("src/s1")


def test_three_hundred_functions_and_a_long_lineage_open_where_names_can_be_read(console):
    feed = Feed(console.tc, "big")
    chains = [
        transformer(f"c{chain}_{n}", [f"c{chain}_{n - 1}" if n else "t"]) for chain in range(12) for n in range(25)
    ]
    console.tc.apply(feed.files | {"big/steps.py": python_file(*chains)})
    console.open("default?view=functions&filter=big/")
    expect_readable(console, "big/load")
    console.open("default?around=big/c3_20")
    console.shows("26 of")
    expect_readable(console, "big/c3_20")
    console.card("big/c3_22").get_by_role("button").click()
    expect(console.button("Trigger")).to_be_visible()
    expect_readable(console, "big/c3_22")
    console.button("Fit to the window").click()
    for function in ("big/load", "big/c3_24"):
        expect(console.card(function)).to_be_in_viewport(ratio=0.99)
