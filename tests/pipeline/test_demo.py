import numpy as np
import pytest

import idiograph
from benchmarks.agent_truth import against_truth
from idiograph import synthetic
from idiograph.evaluation.stress import stressed
from support import cli, lines


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The real demo, in a shell whose settings name other stores."""
    folder, production = tmp_path_factory.mktemp("demo"), tmp_path_factory.mktemp("production")
    settings = {
        "MLFLOW_TRACKING_URI": f"sqlite:///{production}/runs.db",
        "MLFLOW_REGISTRY_URI": f"sqlite:///{production}/models.db",
        "IDIOGRAPH_STORE": str(production),
    }
    (result,) = lines(cli("demo", folder, "--json", cwd=folder, **settings))
    cli("promote", cwd=folder, **settings)
    return folder, production, result


@pytest.mark.slow
def test_the_demo_answers_its_question_and_touches_no_other_store(demo):
    _, production, result = demo
    assert result["answer"]["writer"] == result["true_writer"]
    assert result["metrics"]["retrieval.model.map"] > result["metrics"]["retrieval.hinge.map"]
    assert not list(production.iterdir())


@pytest.mark.slow
def test_the_agent_finds_the_planted_forms_of_unseen_writers(demo):
    found = against_truth(idiograph.load_model(workspace=demo[0]))
    assert found["true score of its picks"] > found["true score of random inked patches"] + 0.2
    assert found["correlation on inked patches"] >= max(0.7, found["correlation of the amount of ink"])


@pytest.mark.parametrize("name", ["upside_down", "sideways", "printed_header"])
@pytest.mark.slow
def test_a_turned_or_headed_page_gets_nearly_the_same_vector(demo, name):
    model, likeness = idiograph.load_model(workspace=demo[0]), []
    for writer in range(500, 505):
        page = synthetic.write_page(writer, "medium").image
        a, b = (
            model.extractor.embed(model.segment(stressed(page, each, writer)).own.ink)
            for each in ("clean", name)
        )
        likeness.append(float(a.vector @ b.vector))
    assert np.median(likeness) > 0.8


def test_the_demo_keeps_out_of_a_real_workspace(empty_workspace):
    with pytest.raises(idiograph.IdiographError, match="not empty"):
        idiograph.demo(empty_workspace)
