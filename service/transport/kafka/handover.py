"""What passes between scorers and whoever does their work next: another scorer, or one process."""

from contextlib import closing

from service.engine.scale_out.model_updates import UPDATE_KEY
from service.engine.scale_out.referrals import Progress, unpack_referral
from service.errors import UsageError
from service.task.schema import Task
from service.transport.kafka.clients import Clients
from service.transport.kafka.topics import count_partitions, read_state, read_topic
from service.transport.kafka.writer import Writer


def scorer_writer(clients: Clients, task: Task, partition: int) -> Writer:
    return Writer(clients, f"{task.topics.scorers}.{partition}", f"epical.{task.name}")


def unheard_offsets(clients: Clients, task: Task, heard: dict[str, int]) -> dict[str, int]:
    """How far scorers have got, for each partition with referrals that the learner has yet to read."""
    topic = task.topics.referrals
    records = read_topic(clients, topic, start=heard.get(f"{topic}-0", 0), wait_for_open_transactions=True)
    referrals = (unpack_referral(value) for _, value in records)
    with closing(records):
        return {each.partition: each.offset for each in referrals if isinstance(each, Progress)}


def dismiss_scorers(clients: Clients, task: Task, writer: Writer, heard: dict[str, int]) -> None:
    """Once this returns, no scorer can commit, and the state holds all that they ever referred.

    A scorer takes its transactional ids first, and then reads the model to its end. So either it is fenced
    here, or it finds the update gone.
    """
    topics = task.topics

    def require_all_heard() -> None:
        if unheard_offsets(clients, task, heard):
            raise UsageError(
                f"{topics.referrals} holds events that no learner has read. Use --role learner; "
                "or, to go back to one process, stop the scorers and let the learner catch up first."
            )

    require_all_heard()  # a start without --role by mistake should not stop the scorers
    writer.commit([(topics.model, UPDATE_KEY.encode(), None)], {})
    read_state(clients, topics.model, as_writer=True)  # a commit returns before readers can see it
    for partition in range(count_partitions(clients, topics.events)):
        scorer_writer(clients, task, partition).close()
    require_all_heard()
