"""The tuning values of the core and the linear model. No task can set them, and benchmarks hold them."""

from collections.abc import Mapping
from typing import NamedTuple


class _Risk(NamedTuple):
    """The regression that gives a row's chance of being wrong. Its prior takes margins for log-odds."""

    surest_odds: float = 25.0  # Some rows are ambiguous, so the prior's log-odds level off towards this.
    loose_target: float = 0.03  # A looser target hints at more ambiguous rows, so they level off sooner.
    slope_spread: float = 3.0  # The true curve may be steeper or flatter by about this much,
    bend_spread: float = 1.2  # and its slope may change by about this much at each knot.
    novel_odds: float = 4.0  # A new subject is taken to be wrong by these log-odds more, give or take half.
    misfit: float = 0.2  # The answers lag behind the model, which puts an estimate off by these log-odds.
    memory_answers: int = 3000  # However old a model is, it has changed after so many more answers.
    memory_events: int = 400  # So many of the newest events show how sure the model is now.
    sized_mistakes: int = 50  # So many mistakes show how large they usually are.
    chance_correlation: float = 0.1  # Neighbouring mistakes are this alike even in a shuffled stream.


class _Control(NamedTuple):
    """From the model of risk to a plan."""

    min_answers: int = 100  # With fewer answers, the model changes too fast for its record to mean anything.
    first_answers: int = 40  # A stream imputes its surest events after so many, as a proof will check them.
    first_strength: float = 2.2  # At first, close calls under these log-odds teach enough to be worth asking.
    provable_share: float = 0.75  # A stream aims at this share of the target, as more is dear to prove,
    caution: float = 0.6  # and its expected error stays so many standard errors under that.
    draws_per_doubt: float = 0.5  # Each question that only this caution asks is worth so many audits.
    answers_per_plan: int = 10  # Fewer new answers would hardly change a plan.
    min_answers_to_foresee: int = 800  # With fewer answers, a model's error says little of what it will be.
    usual_share_of_target: float = 0.75  # Forecasts expect the error to end at this share of the target.


class _Audits(NamedTuple):
    """Without a target, nothing weighs another oracle's labels, so audits alone tell how good they are."""

    oracle_probation_audits: int = 100  # All are audited at first, and that fades over so many audits,
    oracle_rate: float = 0.03  # down to this share.


class _Drift(NamedTuple):
    """The test for drift."""

    factor: float = 4.0  # A drift makes the error so many times the target, or the regression follows it.
    alarm_level: float = 7.0  # An alarm costs many answers, so it needs these log-odds.
    standard_errors: float = 5.0  # The share of close calls seldom rises by so many by chance,
    memory_events: int = 10_000  # against that of so many events before.
    suspicious_audit_rate: float = 0.015  # After one mistake, this share of audits looks for more.
    max_audit_rate: float = 0.2  # This share of audits settles a suspicion soon enough.


class _Novelty(NamedTuple):
    """Events that are unlike those that have been answered."""

    landmarks: int = 400  # So many answers, evenly spread, stand for all of them,
    newest_landmarks: int = 200  # with so many of the newest, as those show a new subject.
    share: float = 0.05  # This share of a calm stream counts as novel,
    memory_events: int = 1000  # going by so many of the newest events.
    min_distance: float = 0.05  # A nearer event is almost a copy. Two typical answers are 1 apart.
    alien_factor: float = 2.0  # No answer speaks for an event so many times as far as the novel ones.
    rise: int = 10  # It is a surge if more than one event in about so many is novel,
    alarm_level: int = 50  # until the level reaches this,
    max_level: int = 80  # and it is over soon after, as the level stops here.


class _Recall(NamedTuple):
    """Labels that the target alone would not protect."""

    prior_mistakes: int = 20  # Until there have been about so many mistakes, each label has an even part.
    questions_per_miss: float = 3.0  # It takes about so many questions to find one missed event.
    step: float = 0.8  # Each miss that an audit finds raises the logarithm of the likely misses by this.
    aim: float = 0.6  # Audits find few misses, so the search aims at this share of those allowed.
    memory_events: int = 1000  # So many of the newest events show which suspicions are high.
    rare_share: float = 0.2  # A label with under this part of an even share is too rare for the usual audits.
    audited_events: int = 15  # So many audited events of such a label give its recall a useful interval.
    min_share: float = 0.005  # A smaller share is too uncertain to plan by, and too dear to audit.
    max_audit_rate: float = 0.05  # That interval is not worth more than this share of audits.


class _Trust(NamedTuple):
    """What votes are worth. The prior takes them to be worth nothing."""

    spreads: tuple[float, ...] = (0.3, 0.7, 2.0)  # The weights of the log-odds, confidence and 1 may vary so,
    label_spread: float = 1.5  # and a source may be this much better with some labels than with others.
    usual_confidence: float = 2.0  # A vote with no confidence is like one with these log-odds.
    least_doubt: float = 1e-3  # A source that claims to be certain is no surer than this.
    fit_growth: float = 0.05  # Fewer new comparisons than this share would hardly change a fit.
    max_answers: int = 5000  # Older answers than so many were compared with another model.
    mature_comparisons: int = 50  # It takes so many votes to judge a source.
    min_information: float = 0.025  # A vote that tells less than so many nats is not worth asking for,
    abstentions_per_vote: int = 20  # nor is one that comes only after so many abstentions,
    trial_rate: float = 0.05  # but this share is asked for anyway, in case the source improves.


class _Pool(NamedTuple):
    """A file as a pool."""

    min_open_queries: int = 60  # So many open queries keep a team busy until the next round.
    fresh_queries: int = 20  # The newest so many are in people's hands, and stay open at a freeze.
    max_lead: float = 0.2  # A ranking is outdated once this share of the answers has come since.
    choice: int = 3  # Among so many times a round's least sure rows, enough are unlike each other.
    first_choice: int = 600  # So many random rows show the clusters that the first questions should cover,
    first_per_label: int = 2  # which takes so many questions for each label,
    first_questions: int = 30  # and so many more.
    search_share: float = 0.2  # This share of the questions finds a missing label, and still teaches.
    max_fruitless: int = 60  # A search for rare labels that so many questions in a row have failed is over.
    learning_cost: float = 0.7  # A question that also teaches costs this much, against 1 for a draw.
    step_share: float = 0.5  # A proof may end early, so only this share of its draws is made at once.
    hopeless_share: float = 0.5  # Nobody wants a proof that the oracle's faults make cost this share of rows.
    usual_pace: float = 0.8  # A model's error usually falls as this power of its answers.
    lag: float = (
        0.65  # Its record lags behind, so a young model will make this share of the mistakes foreseen.
    )
    optimism: float = 0.75  # The risk was learned of earlier models, so a plan counts on this share of it.
    long_shot_share: float = 0.2  # With under this share of the target wrong, a proof may succeed by luck.
    luck: float = 1.5  # The draws of a proof may be so many times more or fewer than planned.
    rows_at_once: int = 2000  # So many rows are scored or published before anyone notices the wait.
    max_rows_at_once: int = 10_000  # Beyond so many, a longer step saves a large pool no more time.
    scores_at_once: int = 500_000  # With hundreds of labels, the wait grows with rows times labels.
    sample: int = 500  # So many fresh scores show how sure the model is now.
    min_shortlist: int = 1500  # After a fit, scoring so many rows anew costs less than the fit did.
    rows_per_answer: int = 30  # Each new answer is worth scoring so many rows anew.
    stale_share: float = 0.85  # A score from a model with under this share of the answers is not frozen.
    cache_bytes: int = 250_000_000  # A laptop can spare so much for the views of rows.
    max_silence: int = 50  # A reference that lets so many queries in a row pass has stopped answering.
    max_abstentions: int = 300  # One that abstains so often before its first label cannot do the task.
    spare_draws: int = 500  # A finished proof that needs more draws than these is cheaper begun anew.
    spare_bytes: int = 2**20  # The rows for those draws must fit in one record of the state.
    votes_per_answer: int = 10  # With a longer lead, votes would be paid for before their worth is known.
    vote_share: float = 0.5  # Votes prove nothing, so they get at most this share of a budget.
    vote_worth: float = 12.0  # A vote is taken to be so many times cheaper than the reference's answer.


class _Period(NamedTuple):
    """A stream's proofs."""

    watch_audits: int = 60  # So many audits in a period find a drift that would cost it its proof.
    close_calls: int = 100  # So many of its closest calls teach enough to save as many draws in later proofs.
    min_watched_events: int = 12_000  # A shorter period is watched as if it had so many events.
    max_audited_share: float = 0.1  # A proof that would audit more of its period is worth waiting for.
    quiet_seconds: float = 30  # After so long without events, none may come for a long time.
    scorer_seconds: float = 5  # Scorers have heard of a new model version after so long.
    scorer_cutoff_factor: float = 20.0  # A period is seldom so many times smaller than the one before.
    tilt: float = 5.0  # A doubtful label is drawn so many times the root of its chance more often.
    sample_mistakes: int = 60  # A sample of so many over the target proves an error of three quarters of it.
    min_sample: int = 3000  # A loose target's error often lies nearer than that.
    abandon_share: float = 0.7  # A new attempt's cost is a guess, so it must seem this share of going on.
    prior_mistakes: float = 3.0  # It takes so many mistakes among the draws to outweigh the model of risk.
    min_share_of_target: float = 0.75  # To make up for earlier periods, one may have to prove this much.
    stale_share: float = (
        0.85  # Labels from models with under this share of the answers are scored anew first.
    )
    instalment_share: float = 0.2  # After this share of new answers, a model is unsure of other labels.
    mend_answers: int = 40  # A pass is worth so many answers,
    labels_per_answer: int = 2000  # and one more for so many labels that it reads.
    max_mends: int = 10  # If so many passes have not helped, no further one will.
    max_spoilt_attempts: int = 3  # Replies that have failed so many attempts will always fail some draws.
    retry_seconds: float = 3600  # A silent reference may be back after so long.
    drift_mistakes: int = 4  # It is a drift if so many of the surer labels are wrong, and over the target.
    drift_attempts: int = 2  # If so many attempts have ended so, the model is simply sure of its mistakes.
    listed_proofs: int = 100  # The report has room for so many.


class _Noise(NamedTuple):
    """Asking again, when an answer may be a slip."""

    sure_doubt: float = (
        0.03  # With less doubt a model is seldom wrong, so each contradiction can be repeated.
    )
    usual_slip_rate: float = 0.01  # People slip about so often,
    prior_answers: int = 100  # until so many answers have shown how often these do.
    repeats_per_slip: float = 10.0  # To find one slip is worth so many repeats,
    max_doubted_chance: float = (
        0.2  # but the answers that the model finds this likely are too many to repeat.
    )
    spare_repeats: int = 5  # A row that so many more repeats than its lead do not settle divides people.
    share_of_target: float = 0.25  # One slip should not spoil more rows than this share of those allowed,
    min_copies: int = 10  # nor than so many in a small file.
    copies_per_lead: int = 20  # Each further answer that agrees makes a slip about so many times rarer.
    chance_disputes: int = 3  # So many slips may come twice by chance.
    memory_answers: int = 5000  # A team changes over about so many answers.
    named_pairs: int = 3  # Someone can rethink so many pairs of labels at once.


class _Learning(NamedTuple):
    """The warm-up, and when the model is rebuilt from the answer log."""

    warm_up_answers: int = 5  # A model knows nothing of a label that has had fewer answers.
    patience: int = 300  # A label that so many answers have not shown, after the last new one, is absent.
    max_warm_up_answers: int = 1000  # A label that so many answers have not shown is too rare to wait for.
    max_warm_up_answers_per_label: int = 30  # With many labels, it takes so many answers for each to tell.
    quick_start_threshold: float = 2.0  # A quick start asks under this, over the rarest label's answers.
    erasure_seconds: float = 60  # Erasures come in bursts, so those within this time share one rebuild.
    overruled_growth: float = 1.5  # A slip does little harm until the log has grown by this factor.


class _Linear(NamedTuple):
    """The linear model and its replay of past answers."""

    hash_bits: int = 18  # A task has far fewer features that matter than 2^18, so few of them share a weight.
    learning_rate: float = 0.5  # Vowpal Wabbit's default suits any task, as it scales each feature's steps.
    damping: float = 0.02  # One answer says little about a feature that is new. It applies only with replay.
    candidates_per_replay: int = 5  # Of so many past answers, the one nearest the boundary has most to teach.
    young_answers: int = 400  # A model with fewer answers than this has not yet learned all that they hold.
    max_young_replay_factor: int = 4  # To replay its few answers more often than this would overfit them.
    rare_share: float = 0.2  # Replay drowns a label with under this part of an even share of the answers.
    max_weight: float = 20.0  # With more weight, one slip on such a label would overturn the model.


class _Batch(NamedTuple):
    """The families that are fitted anew from a sample of the answers."""

    fit_growth: float = 0.07
    """A model is little worse for lacking this share of the answers since the last drift."""
    tuning_growth: float = 0.7
    """The best hyperparameters, and the best family, stay so until the answers have grown by this share."""
    many_answers: int = 2000
    """Beyond so many answers a model improves slowly, so those two shares rise in proportion to them."""
    max_answers: int = 20_000
    """A fit learns little more from a larger sample than this."""
    max_old_answers: int = 2000
    """So many answers from before a drift are enough for what the drift has left unchanged."""
    old_answers_per_new: int = 150
    """Old answers make a fit slow, so after a drift it waits for one new answer for so many of them."""
    max_loss: float = 6.0
    """An answer with a higher loss is a slip or a freak, and should not make a model unsure of all events."""
    calibration_prior: float = 3.0
    """A few answers say less about the scale of a model's scores than its usual scale does."""
    standard_errors: float = 1.5
    """A hyperparameter or a family whose loss is lower by fewer standard errors is ahead by chance."""


class _Kernel(NamedTuple):
    """Kernel ridge regression. Of each tuple the first is the default, and the others are tried."""

    max_support: int = 3500
    """A fit's time grows with the cube of the answers that it rests on, and is about a second for these."""
    spare_support: int = 2500
    """With hundreds of labels, memory allows so many more,"""
    wanted_per_label: int = 15
    """as far as each needs so many to be told from the others."""
    newest_support: int = 500
    """So many of the newest answers always stay, as they may show a change that nothing has detected."""
    support_per_label: int = 30
    """A label can be learned from so many answers, which stay however rare it is."""
    pilot: int = 1000
    """A fit on so many answers is good enough to tune, to learn a metric and to find the boundary."""
    ridges: tuple[float, ...] = (0.06, 0.3, 1.5)
    """The noisier the labels are, the less a single answer should be trusted."""
    term_weights: Mapping[str, float] = {"static": 1.5, "transformer": 5.0, "images": 5.0, "neighbours": 0.5}
    """An embedding usually says so much more than n-grams or columns do, and neighbours add so much."""
    neighbour_factors: tuple[float, ...] = (1.0, 0.0, 3.0)
    """Labels may not follow the events' clusters at all, or may follow them closely."""
    hint_ridges: tuple[float, ...] = (0.2, 20.0)
    """A label's name says less than an answer does, and may say nothing."""
    kin_shares: tuple[float, ...] = (0.0, 0.4, 1.0)
    """Labels that share a part of their names may be unrelated, alike, or no more than their parts."""
    term_factors: tuple[float, ...] = (1.0, 0.2, 3.0)
    """In one task, a way to read events may be worth much less or much more than it usually is."""
    carry_overs: tuple[float, ...] = (0.6, 0.0, 0.95)
    """A drift may change some labels, all of them, or next to none."""
    bias: float = 0.1
    """This constant in the kernel lets it learn how common each label is."""
    familiar_share: float = 0.1
    """Scores mean little for an event of whose features the answers have a smaller share, so they shrink."""
    min_familiarity: float = 0.01
    """They shrink to no less than this, since their order is still the best guess."""
    usual_factor: float = 6.0
    """Scores times this are usually log-odds."""
    usual_gap_factor: float = 0.4
    """A missing number usually leaves this share of an event's log-odds."""
    max_mixed_columns: int = 150
    """The pilot's answers cannot show how to combine more columns than this, only how to weigh them."""
    metric_rounds: int = 2
    """One round of learning a metric only begins to find the columns that matter together."""


class _Tags(NamedTuple):
    """From the kernel's scores to each tag's log-odds."""

    usual_weights: tuple[float, ...] = (2.0, 0.0, -0.8, 2.0, 0.0, -0.9)
    """As in `Link`. A tag is usually given once its score is a little under halfway."""
    spread: float = 0.5
    """One task's weights differ from those by about so much."""


class _Neighbours(NamedTuple):
    """The sample of unlabelled events."""

    min_events: int = 500
    """In a smaller sample, an event's neighbours are too far to share its label."""
    max_events: int = 20_000
    """To search more would take longer than all the rest of scoring."""
    max_bytes: int = 2**23
    """The state can spare so much for it."""
    nearest: int = 8
    """So many neighbours even out an event's accidents, and still lie in its own cluster."""
    axes: int = 128
    """So many main axes keep an event's nearest neighbours."""
    reach: float = 4.0
    """A neighbour fades out at about so many times the usual squared distance,"""
    own_weight: float = 0.2
    """and then the event itself, at this weight, prevails."""


class _Teaching(NamedTuple):
    """Old labels and votes teach the model, and people's answers teach a language model."""

    max_lessons: int = 20_000
    """The state can spare room for so many."""
    min_lessons: int = 50
    """Fewer votes teach too little to be worth a fit."""
    last_growth: float = 0.1
    """So do fewer new ones than this share, even when no more are to come."""
    usual_worths: tuple[float, float] = (1.0, 0.2)
    """What a teacher has learned, and an event's own old label, usually count for so much,"""
    firmness: float = 2.0
    """give or take about one over the root of this."""
    example_answers: int = 2000
    """Among so many of the newest answers, some are like any event."""
    example_bytes: int = 600
    """A longer example would make each prompt dear, and might overflow a small model's context."""
    votes_per_question: float = 3.0
    """Each question that a pool may still need is worth so many votes that only teach."""


class _Screen(NamedTuple):
    """The cheap model that settles a long stream's surest texts ahead of the kernel."""

    min_level: float = 2.0
    """Under these log-odds the two models may differ, even if no answer has shown it yet."""
    headroom: float = 1.0
    """An event that the screen puts so far over the threshold is over it for the kernel too."""
    tolerated_disputes: int = 2
    """So many answers on which the two models differ may be freaks, which should not set the level."""
    encoder_events: int = 1_500_000
    """The encoder reads texts whose odds are under this over the input's length, so its work grows slowly."""
    min_encoder_level: float = 0.5
    """A pool's questions lie under these log-odds, so the encoder still has a say in which they are."""


class _Trees(NamedTuple):
    """Gradient-boosted trees."""

    learning_rate: float = 0.2
    """Smaller steps learn no more, and need more trees."""
    max_rounds: int = 96
    """At that rate, later rounds only fit noise."""
    max_trees: int = 1500
    """A round grows a tree for each label, and more trees than this would hold up the stream."""
    columns_per_tree: int = 100
    """In a wider table, trees that each see some of the columns are quicker and overfit less."""
    tuning_answers: int = 8000
    """So many answers are enough to choose the shape and the number of the trees."""


class _Choice(NamedTuple):
    """How `auto` compares the families."""

    min_answers: int = 60
    """Fewer new answers than this cannot tell two families apart."""
    held_out_share: float = 0.3
    """Without this share of the answers, the families still rank as they would with all."""
    max_held_out: int = 3000
    """So many answers show any difference between families that matters."""
    max_linear_labels: int = 10
    """With more labels the linear family, which has weights for each, is too slow and large to try."""
    linear_answers: int = 1000
    """The linear family can only win by following change, which the newest answers are enough to show."""


class _Columns(NamedTuple):
    """How the kernel and the trees read a table."""

    max_columns: int = 1500
    """The answers cannot show the worth of more columns than this. Each category is one."""
    sample: int = 1500
    """So many answers give a column's scale well enough."""
    expected_share: float = 0.6
    """A number that this share of the answers have is expected, and leaves a gap where it is absent."""
    min_sparse_members: int = 20
    """An object with fewer members than this is a record with optional fields, not a list of counts."""
    long_tail: float = 2.5
    """Where each quantile of a column is so many times the one before, ratios matter and not differences."""
    bend: float = 3.0
    """Beyond so many spreads from the centre, a difference between two values means ever less."""
    limit: float = 6.0
    """A value that is still further than this after the bend may be a glitch, and counts as this."""
    max_codes: int = 100
    """One column of codes should not crowd out the others."""


class _Guard(NamedTuple):
    """The model of where the oracle abstains. Its margin is the log-odds of an abstention."""

    undecided_margin: float = 1.0
    """Over this margin an abstention is so likely that the event is held, and seldom asked about."""
    doubtful_margin: float = -0.7
    """Over this margin an abstention is too likely for a label to be imputed."""
    exploration_events: int = 250
    """So many shelved events show what a region is, so further ones are asked about ever less often."""
    replay: int = 2
    """Unless so many earlier examples of each kind come with a new one, the guard drifts to the commoner."""
    examples: int = 1000
    """So many examples of each kind are enough to build the guard again."""
    passes: int = 3
    """After one pass over its examples, the guard is still too unsure to hold a region."""


class _Budget(NamedTuple):
    """How `[budget]` is shared between queries for learning and audits."""

    audit_share: float = 0.5  # Audits teach little, so they leave the rest of a budget for learning.
    min_audit_probability: float = 1e-4  # With no chance of an audit, a label would count as wrong.
    reserved_queries: int = 6  # An unasked audit counts as a mistake, so audits keep so many of a `share`,
    reserved_share: float = 0.1  # and this part of a `rate` and of the open queries.
    head_start: float = 0.1  # Later events need queries too, so a period begins with only this part of them.
    busy_backlog: int = 200  # With so many open queries, the oracle's pace is what limits the audits.
    memory_events: int = 20_000  # That pace is taken over so many events.


class _Epoch(NamedTuple):
    """How long the model and the policy stand still."""

    reply_share: float = 0.03  # This share of new answers hardly changes a model, so they are learned as one.
    min_round: int = 10  # Fewer questions at once are not worth a new ranking.
    random_share: float = 0.1  # This share of random questions tells the model of risk about the sure rows.
    event_share: float = 0.01  # This share of new events hardly changes the policy.
    min_events: int = 100  # Fewer events tell too little to be worth an update.
    max_events: int = 2000  # Beyond so many events, a longer epoch saves no more time.


class _Review(NamedTuple):
    """The backlog, whose events are scored again as the model improves."""

    ranked_cases: int = 1000  # The next review comes before so many questions have been answered.
    max_cleared: int = 20_000  # The list of sure events that wait for budget is one record of the state.
    attempts: int = 3  # A check that has got no reply so many times will never get one.
    revised_guesses: int = 100  # More revised guesses would delay the commit that a labeller waits for.
    min_revised_confidence: float = 0.6  # A guess that is less sure than this would flip back and forth.


class _LongStream(NamedTuple):
    """Once a stream is long, its model has settled, and what each event costs comes to matter."""

    events: int = 30_000
    """After so many events, a model scores thousands between two fits, and most answers are audits."""
    audit_worth: float = 0.05
    """An audit teaches this share of what an answer about an unsure event does."""
    calm_level: float = 1.5
    """Once the test for drift is over this level, audits are finding mistakes, and teach in full."""


class _Relabel(NamedTuple):
    """The second pass, and asking again after a label was added or redefined."""

    audit_factor: float = 2.0  # Of n changed labels, twice this times the root of n show what a pass mended.
    max_audit_rate: float = 0.25  # A pass that audited more would cost nearly as much as asking.
    max_open: int = 50  # With so many questions open, a pass waits for what their answers will teach.
    suspicious_level: float = 3.0  # At these log-odds of a drift, the model may learn it before the alarm.
    drift_records: int = 50_000  # So long after a drift, a calm model's labels need no pass for it.
    quiet_seconds: float = 60  # After so long without events, only the pass itself can teach a drift.
    min_audits_back: int = 12  # A drift has usually begun at least so many audits before one finds it.
    searched_audits: int = 40  # It has hardly ever begun more than so many audits before that guess.
    calm_share: float = 0.1  # A stream that goes from asking about this share to all has changed.
    answers_before_drift: int = 5000  # Those audits lie among so many earlier answers.
    probe_events: int = 200  # The place of a drift is worth knowing to within so many events.
    probes_per_search: int = 15  # Steps so many times shorter than the last find it with few questions.
    convincing_lead: int = 4  # When so many more labels are overturned than upheld, that is no chance.
    backlog_replies: int = 100  # Fewer replies teach too little to be worth reading a backlog again.
    round_queries: int = 20  # A round of so many old answers is a short sitting for one person.
    fruitless_rounds: int = 3  # After so many rounds that overturn nothing, no more are likely to.
    doubt_answers: int = 5000  # A change of meaning that so many new answers do not show concerns few events.
    max_doubted: int = 20_000  # Older answers than so many have left the models' samples anyway.


class _Shelf(NamedTuple):
    """Probing the shelf for an epiphany, and grouping it."""

    screenful: int = 20
    """A simulated oracle sees so many shelved events at once, as a person would."""
    min_epiphany_events: int = 3
    """Labels for fewer shelved events than this are second thoughts, and no epiphany."""
    max_revisits_per_group: int = 8
    """So many answers show whether a group has been decided, and teach the model its label."""
    labels_per_abstention: int = 4
    """A group has been decided if its revisits get so many labels for each abstention."""
    probe_every_events: int = 1000
    """An epiphany that gives no hint is worth one question in so many events, until probes have failed."""
    background_answers: int = 500
    """So many answered events show which words are common to all subjects."""
    max_groups: int = 13
    """A person will settle about so many groups in one sitting."""
    max_landmarks: int = 600
    """So many shelved events show the groups, and the others can join the nearest."""
    max_features: int = 3000
    """Features rarer than the commonest so many link too few events to shape a group."""
    neighbours: int = 30
    """An event's likeness to any but its nearest so many only blurs the groups."""
    same_group_cosine: float = 0.8
    """Two groups whose centres are so alike are one that was cut in two."""


class _Memory(NamedTuple):
    """Bounds in bytes, beside `limits.store_bytes`. Events count by their JSON."""

    large_event_bytes: int = 4096
    """For smaller events, the limits on their number bound their views well enough."""
    chunk_bytes: int = 2**22
    """The views of so many bytes of events fit in memory at once."""
    examples_bytes: int = 2**24
    """The guard, the shelf's groups and a comparison can do with so many bytes of the newest answers."""
    cached_view_bytes: int = 100_000_000
    """The process can spare so many bytes for the views of large events, which are slow to compute."""
    cached_vector_bytes: int = 2**26
    """An encoder can keep so many bytes of its vectors, which are the slowest view of all."""
    sample_view_bytes: int = 64_000_000
    """The views of the large events in one fit must leave room in that cache for others."""
    sample_event_bytes: int = 3 * 2**25
    """The events of one fit must leave room among the cached answers for new ones."""
    min_large_answers: int = 16
    """A fit needs so many answers however large they are, and they show how large the others' views are."""
    sized_answers: int = 64
    """So many answers show the mean size of all."""
    cached_answers: int = 24_000
    """So many answers in memory, or `limits.replay` if that is more, hold the whole sample of a fit."""
    cached_answer_bytes: int = 2**27
    """The process can spare so many bytes for the events of those answers."""


MEMORY, TAGS = _Memory(), _Tags()
SCREEN, LONG_STREAM, EPOCH = _Screen(), _LongStream(), _Epoch()
NEIGHBOURS, TEACHING, PERIOD = _Neighbours(), _Teaching(), _Period()
NOVELTY, RECALL, TRUST, POOL = _Novelty(), _Recall(), _Trust(), _Pool()
RISK, CONTROL, AUDITS, DRIFT, NOISE = _Risk(), _Control(), _Audits(), _Drift(), _Noise()
LEARNING, LINEAR, GUARD = _Learning(), _Linear(), _Guard()
BUDGET, REVIEW, RELABEL, SHELF = _Budget(), _Review(), _Relabel(), _Shelf()
BATCH, KERNEL, TREES, CHOICE, COLUMNS = _Batch(), _Kernel(), _Trees(), _Choice(), _Columns()
