from itertools import product
from pathlib import Path

import pytest
import yaml

from deploy.grafana.generate import FOLDER, files
from tests.deploy.compose import DEPLOY, REPOSITORY
from tests.deploy.dashboards import DASHBOARDS, QUERIES, SOURCE


def test_the_json_is_what_the_script_writes():
    assert {path: path.read_text() for path in FOLDER.iterdir()} == files(), (
        "python -m deploy.grafana.generate"
    )


def test_ids_are_unique():
    assert len({dashboard["uid"] for dashboard in DASHBOARDS.values()}) == len(DASHBOARDS) == 3
    targets = 0
    for dashboard in DASHBOARDS.values():
        assert len({panel["id"] for panel in dashboard["panels"]}) == len(dashboard["panels"])
        for panel in dashboard["panels"]:
            targets += len({target["refId"] for target in panel["targets"]})
    assert targets == len(QUERIES)


@pytest.mark.parametrize("name", DASHBOARDS)
def test_panels_fill_the_grid_and_do_not_overlap(name):
    places = [panel["gridPos"] for panel in DASHBOARDS[name]["panels"]]
    cells = [
        cell
        for at in places
        for cell in product(range(at["y"], at["y"] + at["h"]), range(at["x"], at["x"] + at["w"]))
    ]
    assert sorted(cells) == list(product(range(max(cells)[0] + 1), range(24)))


@pytest.mark.parametrize("name", DASHBOARDS)
def test_everything_reads_the_provisioned_source_and_says_how_to_read_it(name):
    dashboard = DASHBOARDS[name]
    for part in [*dashboard["panels"], *dashboard["annotations"]["list"], *dashboard["templating"]["list"]]:
        assert part["datasource"] == {"type": SOURCE["type"], "uid": SOURCE["uid"]}
    assert [panel["title"] for panel in dashboard["panels"] if len(panel["description"].split()) < 8] == []


def test_no_query_invents_data_or_mixes_tasks():
    for query in QUERIES.values():
        assert "vector(" not in query
        assert query.count('{job="$job"') == query.count("{") > 0


def test_grafana_is_given_the_files_that_its_settings_name():
    grafana = yaml.safe_load((REPOSITORY / "docker-compose.yml").read_text())["services"]["grafana"]
    mounted = {
        target: REPOSITORY / source for source, target, _ in (v.split(":") for v in grafana["volumes"])
    }
    provisioning = mounted["/etc/grafana/provisioning/dashboards"] / "epical.yml"
    (provider,) = yaml.safe_load(provisioning.read_text())["providers"]
    home = Path(grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert mounted[provider["options"]["path"]] == FOLDER
    assert mounted[str(home.parent)] / home.name == FOLDER / "learning.json"
    assert (mounted["/etc/grafana/provisioning/datasources"] / "prometheus.yml").exists()
    scraping = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["global"]
    assert (
        SOURCE["jsonData"]["timeInterval"] == scraping["scrape_interval"] == scraping["evaluation_interval"]
    )
