"""How a dataset file names a topic."""

import pytest

from support.product import unused_port
from support.topics import TOPICS

NOWHERE = f"127.0.0.1:{unused_port()}"
HOOK = f"http://{NOWHERE}/hush"
ARN = "arn:aws:sns:eu-west-1:123456789012:orders"
SNS = {"topicArn": ARN, "endpoint": f"http://{NOWHERE}"}
KAFKA = {"kafka": NOWHERE, "name": "orders"}


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"topic": "a/b"}, "'topic' must be a name"),
        ({"topic": HOOK}, "'topic' must be a name"),
        ({"topic": ["a"]}, "'topic' must be text"),
        ({"topic": "a", "retention": "1d"}, "'retention' goes inside 'topic'"),
        ({"topic": "a", "roleArn": "x"}, "'roleArn' is not supported here without 'topicArn'"),
        ({"topic": "a"} | SNS, "not both"),
        ({"topic": {"name": "a", "retention": "0"}}, "'retention' must be all"),
        ({"topic": {"webhok": HOOK}}, "Did you mean 'webhook'"),
        ({"topic": {"webhook": "file:///hush"}}, "'webhook' must be a URL"),
        ({"topic": {"webhook": HOOK + " x"}}, "'webhook' must be a URL"),
        ({"topic": {"webhook": HOOK, "secret": "hush!"}}, "'secret' must be whsec_"),
        ({"topic": {"webhook": HOOK, "secret": ""}}, "'secret' must be whsec_"),
        ({"topic": {"webhook": HOOK, "headers": {"X-Key": "hush\r\nX: y"}}}, "one line of text"),
        ({"topic": {"webhook": HOOK, "headers": {"Webhook-Id": "hush"}}}, "is set by Tablecast"),
        ({"topic": KAFKA | {"kafka": f"me:hush@{NOWHERE}"}}, "with no scheme or user"),
        ({"topic": KAFKA | {"name": None}}, "'name' is required"),
        ({"topic": KAFKA | {"tls": "maybe"}}, "'tls' must be true, false"),
        ({"topic": KAFKA | {"tls": {"caFile": "ca.pem"}}}, "'caFile' must be an absolute path"),
        ({"topic": KAFKA | {"sasl": {"mechanism": "GSSAPI", "user": "me", "password": "hush"}}}, "'GSSAPI' is not"),
        (SNS | {"topicArn": "orders"}, "'topicArn' must be such as"),
        (SNS | {"roleArn": ARN}, "'roleArn' must be such as"),
        (SNS | {"endpoint": f"http://me:hush@{NOWHERE}"}, "with no user or query"),
        (SNS | {"order": "object"}, "'order' needs a FIFO topic"),
        (SNS | {"maxMessageBytes": "2000000"}, "from 1024 to 1048576"),
        (SNS | {"credentials": {"secret_access_key": "hush"}}, "'access_key_id' is required"),
        ({"subscriptions": [{"topic": "same"}, {"topic": {"webhook": HOOK, "id": "same"}}]}, "defined twice"),
        ({"subscriptions": [{"topic": {"name": "a", "retention": age}} for age in ["1d", "2d"]]}, "two retentions"),
    ],
)
def test_a_bad_topic_is_refused_without_its_secret(feed, fields, complaint):
    refusal = feed.subscribe(code=1, **fields).stderr
    assert complaint in refusal
    assert "hush" not in refusal


def test_a_topic_with_no_id_keeps_its_name_when_its_secret_changes(feed):
    def names():
        return {topic["name"] for topic in feed.http("GET", TOPICS) if topic["kind"] == "webhook"}

    feed.subscribe(topic={"webhook": HOOK, "secret": "whsec_AAAA"})
    [name] = names()
    feed.subscribe(topic={"webhook": HOOK, "secret": "whsec_BBBB"})
    assert names() == {name}
    assert name.startswith("webhook_")


def test_one_mention_of_a_topic_may_set_its_retention(feed):
    feed.subscribe(topic=feed.name, subscriptions=[{}, {"topic": {"name": feed.name, "retention": 500}}])
    assert feed.report()["retention"] == "500"
