"""The manual's incremental file publisher commits only when a file is new."""

from support.manual import example_files


def test_nothing_new_commits_nothing(tc):
    tc.apply(example_files("docs/connectors/local-files.md") | {"inbox/.keep": ""})
    for count in range(3):
        if count:
            tc.put(f"project/inbox/orders-{count}.csv", f"id,total\n{count},350\n")
            tc.trigger("shop/load")
        tc.trigger("shop/load")
        assert len(tc.versions("shop/orders")) == count
        assert len(list(tc.folder.glob("project/outbox/*"))) == count
    assert tc.data("shop/orders") == [(2, 350)]
