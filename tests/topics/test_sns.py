"""SNS: through moto to an SQS queue, and against a stand-in for the answers that moto cannot give."""

import json
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

import boto3
import pytest
from moto.server import ThreadedMotoServer

from support.endpoints import unique
from support.product import wait_until
from support.topics import Feed

REGION = "eu-west-1"
ARN = f"arn:aws:sns:{REGION}:123456789012:orders"
ROLE = "arn:aws:iam::123456789012:role/publisher"
KEYS = {"access_key_id": "AKIAOWN", "secret_access_key": "hush"}


@pytest.fixture(scope="module")
def moto():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


class Queue:
    """An SQS queue that is subscribed to an SNS topic of its own."""

    def __init__(self, endpoint, is_fifo=False):
        session = boto3.Session("key", "secret", region_name=REGION)
        sns, self.sqs = (session.client(service, endpoint_url=endpoint) for service in ["sns", "sqs"])
        name = unique() + (".fifo" if is_fifo else "")
        arn = sns.create_topic(Name=name, Attributes={"FifoTopic": "true"} if is_fifo else {})["TopicArn"]
        self.url = self.sqs.create_queue(QueueName=name, Attributes={"FifoQueue": "true"} if is_fifo else {})[
            "QueueUrl"
        ]
        sns.subscribe(TopicArn=arn, Protocol="sqs", Endpoint=arn.replace(":sns:", ":sqs:"))
        self.topic = {"topicArn": arn, "endpoint": endpoint, "credentials": KEYS}

    def take(self):
        """Each message's body and attributes."""
        taken = []
        while messages := self.sqs.receive_message(QueueUrl=self.url, MaxNumberOfMessages=10).get("Messages"):
            for message in messages:
                envelope = json.loads(message["Body"])
                attributes = {name: value["Value"] for name, value in envelope["MessageAttributes"].items()}
                taken.append((json.loads(envelope["Message"]), attributes))
                self.sqs.delete_message(QueueUrl=self.url, ReceiptHandle=message["ReceiptHandle"])
        return taken


class StandIn:
    """Answers as STS and SNS. `faults` maps a seq to the codes with which its next attempts fail."""

    def __init__(self, receiver):
        receiver.answer = self.answer
        self.topic = {"topicArn": ARN, "endpoint": receiver.url, "credentials": KEYS}
        self.faults = {}
        self.batches = []
        self.sessions = []
        self.lifetime = timedelta(hours=1)

    def answer(self, request):
        form = dict(parse_qsl(request.body.decode()))
        return 200, {}, self.assume_role(form) if form["Action"] == "AssumeRole" else self.publish(form)

    def assume_role(self, form):
        self.sessions.append(form)
        number, expiry = len(self.sessions), (datetime.now(UTC) + self.lifetime).isoformat()
        return f"""<Credentials><AccessKeyId>ASIA{number}</AccessKeyId><SecretAccessKey>hush</SecretAccessKey>
            <SessionToken>hush-token{number}</SessionToken><Expiration>{expiry}</Expiration></Credentials>"""

    def publish(self, form):
        batch, successful, failed = [], "", ""
        while (entry := f"PublishBatchRequestEntries.member.{len(batch) + 1}.") + "Id" in form:
            batch.append(int(json.loads(form[entry + "Message"])["id"]))
            member = f"<member><Id>{form[entry + 'Id']}</Id>"
            if codes := self.faults.get(batch[-1]):
                code = codes.pop(0)
                blame = "false" if code == "InternalError" else "true"
                failed += f"{member}<Code>{code}</Code><Message>No</Message><SenderFault>{blame}</SenderFault></member>"
            else:
                successful += f"{member}<MessageId>m</MessageId></member>"
        self.batches.append(batch)
        return f"<Result><Failed>{failed}</Failed><Successful>{successful}</Successful></Result>"


@pytest.fixture
def aws(receiver):
    return StandIn(receiver)


@pytest.mark.parametrize("is_fifo", [False, True], ids=["standard", "fifo"])
def test_events_reach_a_queue_in_order(feed, moto, is_fifo):
    queue = Queue(moto, is_fifo)
    feed.subscribe(id=feed.name, roleArn=ROLE, **queue.topic)
    feed.write(23, note="a&b=c+d <é>")
    feed.await_report(lag=0, parked=0)
    common = {"event": "subscription", "datasetId": feed.name, "schema": "Order"}
    assert queue.take() == [(e["body"], common | {"eventId": e["id"], "seq": str(e["seq"])}) for e in feed.read()]


def test_only_object_events_have_the_long_name(feed, moto):
    queue = Queue(moto)
    drop = feed.tc.put(f"{feed.name}_drop/Order/rows.json", '{"id": "1"}\n').parent.parent
    location = {"type": "embedded", "enableEvents": True, "dataLocations": [str(drop)]}
    feed.apply({"location": location, "notifications": {"enabled": True, "id": feed.name} | queue.topic})
    action = {"operation": "UPSERT", "locationUri": drop.as_uri(), "format": "JSON"}
    feed.http("POST", f"/data/default/{feed.name}/_transactions", {"actions": [action]}, status=202)
    feed.await_report(delivered=3)
    assert {(attributes["event"], attributes.get("schema")) for _, attributes in queue.take()} == {
        ("TransactionStartedEvent", None),
        ("TransactionCompletedEvent", None),
        ("io.basestar.database.event.ObjectCreatedEvent", "Order"),
    }


def test_an_oversize_event_is_parked_and_large_ones_go_apart(feed, moto):
    queue = Queue(moto)
    feed.subscribe(id=feed.name, **queue.topic)
    feed.write(note="x" * 262_144)
    feed.write(2, note="x" * 200_000)
    feed.await_report(lag=0, parked=1)
    assert "'maxMessageBytes' is 262144" in feed.read("--parked")[0]["reason"]
    assert [body["id"] for body, _ in queue.take()] == ["2", "3"]


def test_a_missing_topic_holds_and_parks_nothing(feed, moto):
    feed.subscribe(id=feed.name, topicArn=ARN, endpoint=moto, credentials=KEYS)
    feed.write()
    assert "NotFound" in feed.await_report(status="retrying", parked=0)["last_error"]


@pytest.mark.parametrize("code", ["InternalError", "KMSAccessDenied"])
def test_a_partial_failure_is_sent_again_from_the_failed_entry(feed, aws, code):
    aws.faults = {3: [code]}
    feed.subscribe(id=feed.name, **aws.topic)
    feed.write(12)
    assert code in feed.await_report(lag=0, parked=0)["last_error"]
    assert aws.batches == [list(range(1, 11)), list(range(3, 13))]


def test_an_invalid_entry_is_parked_alone(feed, aws):
    aws.faults = {2: ["InvalidParameter"]}
    feed.subscribe(id=feed.name, **aws.topic)
    feed.write(3)
    feed.await_report(lag=0, parked=1)
    feed.cli("resend")
    feed.await_report(parked=0)
    assert aws.batches == [[1, 2, 3], [2]]


@pytest.mark.parametrize(("order", "batches"), [("topic", [[1], [2], [2], [3]]), ("object", [[1, 2, 3], [2, 3]])])
def test_no_event_of_a_fifo_group_overtakes_a_failed_one(feed, aws, order, batches):
    aws.faults = {2: ["InternalError"]}
    feed.subscribe(id=feed.name, order=order, **aws.topic | {"topicArn": ARN + ".fifo"})
    feed.write(3)
    feed.await_report(lag=0)
    assert aws.batches == batches


def test_a_larger_limit_lets_a_parked_event_through(feed, aws):
    feed.subscribe(id=feed.name, **aws.topic)
    feed.write(note="x" * 300_000)
    feed.await_report(parked=1)
    feed.subscribe(id=feed.name, maxMessageBytes="1048576", **aws.topic)
    feed.cli("resend")
    feed.await_report(parked=0)
    assert aws.batches == [[1]]


@pytest.mark.parametrize(("minutes", "sessions"), [(60, 1), (2, 2)])
def test_a_role_is_assumed_again_before_it_expires(feed, aws, receiver, minutes, sessions):
    aws.lifetime = timedelta(minutes=minutes)
    feed.subscribe(id=feed.name, roleArn=ROLE, externalId=1234, **aws.topic)
    for _ in range(2):
        feed.write()
        feed.await_report(lag=0)
    assert [(form["RoleArn"], form["ExternalId"]) for form in aws.sessions] == [(ROLE, "1234")] * sessions
    first, last = receiver.requests[0].headers, receiver.requests[-1].headers
    assert "Credential=AKIAOWN/" in first["Authorization"] and f"/{REGION}/sts/" in first["Authorization"]
    assert f"Credential=ASIA{sessions}/" in last["Authorization"] and f"/{REGION}/sns/" in last["Authorization"]
    assert last["X-Amz-Security-Token"] == f"hush-token{sessions}"


def test_an_error_that_quotes_the_credentials_does_not_show_them(feed, aws, receiver):
    error = "<Error><Code>SignatureDoesNotMatch</Code><Message>Of AKIAOWN, hush-token\nhush</Message></Error>"
    receiver.answer = lambda request: (403, {}, error)
    feed.subscribe(id=feed.name, **aws.topic | {"credentials": KEYS | {"session_token": "hush-token"}})
    feed.write()
    assert feed.await_report(status="retrying")["last_error"] == "SNS answered SignatureDoesNotMatch: Of ***, ***"
    assert b"hush" not in feed.all_that_is_kept()


def test_credentials_come_from_the_environment_or_nowhere(tc, aws, receiver):
    tc.environment = {name: value for name, value in tc.environment.items() if not name.startswith("AWS_")}
    tc.environment["AWS_EC2_METADATA_DISABLED"] = "true"
    feed = Feed(tc)
    feed.subscribe(id=feed.name, topicArn=ARN, endpoint=receiver.url)
    feed.write()
    assert "There are no AWS credentials" in feed.await_report(status="retrying")["last_error"]
    tc.environment |= {"AWS_ACCESS_KEY_ID": "AKIAENV", "AWS_SECRET_ACCESS_KEY": "hush", "AWS_SESSION_TOKEN": "token"}
    feed.restart()
    [request] = wait_until(lambda: receiver.requests)
    assert "Credential=AKIAENV/" in request.headers["Authorization"]
    assert request.headers["X-Amz-Security-Token"] == "token"
