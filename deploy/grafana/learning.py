"""The home page: how little is asked, and how good the labels are."""

from deploy.grafana.layout import graph, name_stat, stat

EVENTS, QUERIES = "job:epical_events_total", "job:epical_queries_total"
ASKED = "job:epical_asked_events_total"
LABELS = "job_source_label:epical_labels_total"
VERDICT = 'max(epical_target_verdict{{window="all", verdict="{}"}})'
WRONG = 'max(epical_error_{}_ratio{{window="all"}}) * max(epical_error_labels{{window="all"}})'
SETTLED = 'sum(max by (source) (epical_current_labels{source=~"imputed|queried"}))'
COVERED = f"({SETTLED} - max(epical_uncovered_labels) > 0)"

ROWS = [
    [
        stat("Events", "Events accepted since the task began. Each has a label record.", "locale", EVENTS),
        stat(
            "Queries saved",
            "Events that no oracle had to answer a question about.",
            "locale",
            f"{EVENTS} - {ASKED}",
        ),
        stat(
            "Share asked",
            "The share of events that reached an oracle since the task began, audits included.",
            "percentunit",
            f"{ASKED} / {EVENTS}",
        ),
        stat(
            "Wrong labels",
            "Of the labels that the reference oracle did not give, the share that it would change.",
            "percentunit",
            'max(epical_error_estimate_ratio{window="all"})',
        ),
        stat(
            "Target",
            "The verdict on the periods whose proofs have ended. Newer labels wait for the next proof. "
            "Unproven means that no proof has ended yet, or that one has failed.",
            "none",
            " + ".join(
                f"{number} * {VERDICT.format(verdict)}"
                for number, verdict in enumerate(["confirmed", "unproven", "violated"], 1)
            ),
            {
                "0": ("none set", "text"),
                "1": ("confirmed", "green"),
                "2": ("unproven", "yellow"),
                "3": ("violated", "red"),
            },
        ),
        name_stat(
            "Reference oracle",
            "A label counts as wrong if this oracle would have given another.",
            "epical_reference_oracle",
            "oracle",
        ),
        name_stat(
            "Model", "The family of the model that labels the events now.", "epical_model_in_use", "family"
        ),
        stat(
            "Epiphanies",
            "Times that a group of events which no oracle could label was decided. Each is a purple mark.",
            "locale",
            "job:epical_epiphanies_total",
        ),
    ],
    [
        graph(
            "Share asked",
            "It starts high and should fall. It rises during each proof, and when a new kind of event "
            "appears. Queries count repeats, escalations and withdrawn ones too.",
            "percentunit",
            {
                "events asked about": f"rate({ASKED}[~]) / rate({EVENTS}[~])",
                "all queries": f"rate({QUERIES}[~]) / rate({EVENTS}[~])",
                "audits": f"rate(job:epical_audits_total[~]) / rate({EVENTS}[~])",
                "since the start": f"{ASKED} / {EVENTS}",
            },
        ),
        graph(
            'b_t: share of "I don\'t know"',
            "b_t rises while the oracles meet events that they cannot label. At an epiphany its "
            "undecided part drops at once, and b_t itself begins to fade.",
            "percentunit",
            {"b_t": "max(epical_bt_ratio)", "still undecided": "max(epical_unresolved_bt_ratio)"},
        ),
    ],
    [
        graph(
            "Error against the target",
            "Of the labels that the reference did not give, the share that it would change. The truth is "
            "very probably below each bound. That of all labels rises until their period is proved. The "
            "recent estimate rests on few audits: only if it stays high has the stream changed.",
            "percentunit",
            {
                "estimate, {{window}}": "max by (window) (epical_error_estimate_ratio)",
                "bound, all": 'max(epical_error_bound_ratio{window="all"})',
                "bound, proved labels": "max(epical_proved_bound_ratio)",
            },
            limits={"target_error": "max(epical_target_error_ratio)"},
        ),
        graph(
            "Error over all labels",
            "The same mistakes, as a share of the imputed and the queried labels together. The limit "
            "shows if the task sets overall_error.",
            "percentunit",
            {name: f"{WRONG.format(name)} / {COVERED}" for name in ("estimate", "bound")},
            limits={"overall_error": "max(epical_overall_error_ratio)"},
        ),
        graph(
            "Labels by source",
            "Imputed labels are free, and should be most of the area. Provisional ones are guesses that "
            "wait for an answer or the budget. A revised label counts again.",
            "suffix:/s",
            {"{{source}}": f"sum by (source) (rate({LABELS}[~]))"},
            stacked=True,
        ),
    ],
    [
        graph(
            "Proved labels",
            "The labels that the reference did not give. Those that wait pile up while a period is open, "
            "and join the others when its proof ends, with any verdict. Each proof is a green mark.",
            "short",
            {"proof has ended": "max(epical_proved_labels)", "waiting": "max(epical_unproved_labels)"},
            stacked=True,
        ),
        graph(
            "Proof in hand",
            "A line at 1 says where the oldest period with no verdict stands, what its proof waits for, or "
            "that the newest proof has failed.",
            "none",
            {
                "{{phase}}": "max by (phase) (epical_period_phase)",
                "waiting: {{obstacle}}": "max by (obstacle) (epical_period_waiting)",
                "newest proof failed": 'max(epical_proof_verdict{verdict!="confirmed"})',
            },
        ),
        graph(
            "Audits for a proof",
            "What the newest proof took. It should stay level as periods grow, and rises as the error "
            "nears the target.",
            "short",
            {"audits": "max(epical_proof_audits)"},
        ),
    ],
    [
        graph(
            "Delta_t and mellowness",
            "An event is asked about when another label is within Delta_t of the best. Mellowness scales "
            "Delta_t: the service raises it to ask more, and lowers it while the target holds.",
            "none",
            {"Delta_t": "max(epical_delta_t)", "mellowness": "max(epical_mellowness)"},
            logarithmic=True,
        ),
        graph(
            "Shelf",
            "Events that no oracle could label. When it keeps growing, decide its groups on the "
            "labelling page. An epiphany empties it.",
            "short",
            {"events": 'max(epical_store_items{store="shelf"})'},
        ),
        graph(
            "Labels by class",
            "Imputed and queried labels; an event counts for each of its tags and questions. A class that "
            "vanishes or jumps may mean that the stream changed.",
            "suffix:/s",
            {"{{label}}": "rate(job_label:epical_label_uses_total[~])"},
            stacked=True,
        ),
    ],
    [
        graph(
            "Current labels",
            "Events by the source of their newest record. Provisional and uncovered ones are outside the "
            "error figures, and should drain as answers come and second passes run.",
            "short",
            {
                "{{source}}": "max by (source) (epical_current_labels)",
                "uncovered": "max(epical_uncovered_labels)",
            },
        ),
        graph(
            "Why it asks more",
            "A line at 1 explains a high share asked: too few answers yet, a change in the stream, or an "
            "oracle that contradicts itself more often than the target allows.",
            "none",
            {
                "warming up": "max(epical_warming_up)",
                "recovering from drift": "max(epical_recovering)",
                "target out of reach": "max(epical_target_out_of_reach)",
            },
        ),
        graph(
            "Answers by class",
            "The answers in force, from which the model learns. It cannot give a class that has none.",
            "short",
            {"{{label}}": "max by (label) (epical_label_answers)"},
        ),
    ],
    [
        graph(
            "Queries saved",
            "The gap between the lines is the work that asking about every event would have added.",
            "short",
            {"events": EVENTS, "asked about": ASKED},
        ),
        graph(
            "Model families",
            "Each family's loss on answers that it had not learned; lower is better. The service changes "
            "to another family when that is clearly ahead.",
            "none",
            {"{{family}}": "max by (family) (epical_model_loss)"},
        ),
        graph(
            "Answers to confirm",
            "About how many more answers it takes until a proof confirms the target. It is 0 while the "
            "target is confirmed, even though later periods will need answers too.",
            "short",
            {"answers": "max(epical_answers_to_confirm)"},
        ),
        graph(
            "Recall by class",
            "The estimated share of each class's recent events that got its label, with its 95% "
            "interval. A rare class can be missed while the overall error looks fine.",
            "percentunit",
            {
                "{{label}}": "max by (label) (epical_label_recall_ratio)",
                "{{label}} at least": "max by (label) (epical_label_recall_low_ratio)",
                "{{label}} at most": "max by (label) (epical_label_recall_high_ratio)",
            },
        ),
    ],
    [
        graph(
            "Error by question",
            "The estimated error of each question by itself. With tags, an event counts as wrong by the "
            "share of its tags that are. The bound of the whole holds for each question too.",
            "percentunit",
            {"{{question}}": "max by (question) (epical_question_error_ratio)"},
            limits={"target_error": "max(epical_target_error_ratio)"},
        ),
        graph(
            "Precision by class",
            "Of the recent events that got a label or a tag, the estimated share that should have it. "
            "With over 100 classes, the commonest and those with the lowest recall are shown.",
            "percentunit",
            {"{{label}}": "max by (label) (epical_label_precision_ratio)"},
        ),
    ],
]
