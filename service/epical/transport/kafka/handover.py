"""What passes between scorers and whoever does their work next: another scorer, or one process."""

from contextlib import closing

from epical.engine.scale_out.model_updates import UPDATE_KEY
from epical.engine.scale_out.referrals import Progress, unpack_referral
from epical.errors import UsageError
from epical.task.schema import Task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.position import Position
from epical.transport.kafka.topics import count_partitions, read_state, read_topic
from epical.transport.kafka.writer import Writer


def scorer_writer(clients: Clients, task: Task, partition: int) -> Writer:
    return Writer(clients, f"{task.topics.scorers}.{partition}", f"epical.{task.name}")


def unread_progress(clients: Clients, task: Task, learner: Position) -> dict[str, int]:
    """How far scorers have got, for each partition with referrals that the learner has yet to read."""
    topic = task.topics.referrals
    start = learner.offsets.get(learner.name(topic), 0)
    with closing(read_topic(clients, topic, start=start, wait_for_open_transactions=True)) as records:
        referrals = (unpack_referral(value) for _, value in records)
        return {each.partition: each.offset for each in referrals if isinstance(each, Progress)}


def fence_scorers(clients: Clients, task: Task, writer: Writer, learner: Position) -> None:
    """Once this returns, no scorer can commit, and the state holds all that they ever referred.

    A scorer takes its transactional ids first, and then reads the model to its end. So either it is fenced
    here, or it finds the model withdrawn.
    """
    topics = task.topics

    def require_all_read() -> None:
        if unread_progress(clients, task, learner):
            raise UsageError(
                f"{topics.referrals} holds events that no learner has read. Use --role learner; "
                "or, to go back to one process, stop the scorers and let the learner catch up first."
            )

    require_all_read()  # a start without --role by mistake should not stop the scorers
    writer.commit([(topics.model, UPDATE_KEY.encode(), None)], {})
    read_state(clients, topics.model, as_writer=True)  # a commit returns before readers can see it
    for partition in range(count_partitions(clients, topics.events)):
        scorer_writer(clients, task, partition).close()
    require_all_read()
