import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import save_npz
from scipy.spatial.distance import cdist

from eigenserve import Model
from eigenserve.bulk.reading import sample_files
from eigenserve.errors import InputError
from eigenserve.tables import Reading
from eigenserve_train.data.dataset import Files
from eigenserve_train.data.given.nodes import read_nodes
from eigenserve_train.execution.progress import Progress
from graphs import communities, edge_frame, trained
from support import close, command, serving, sheet

WHOLE, KIND = communities(200, inside=0.25)
EDGES, NAMES = edge_frame(WHOLE[:180][:, :180]), [f"n{at}" for at in range(200)]
SMALL = "a,b,1\nb,c,2\nc,d,1\nd,a,0.5\n"
AMONG = cdist(*[sheet(6)] * 2).round(4)


def read(folder, text, kind="edges", name="data.csv", **reading):
    """The nodes' names, and the dense matrix of the user's numbers as they were understood."""
    if text is not None:
        (folder / name).write_text(text)
    nodes = read_nodes(Files([folder / name], Reading(**reading)), kind, Progress())
    pairs = nodes.pairs
    matrix = pairs.distances.toarray() if hasattr(pairs.distances, "toarray") else pairs.distances
    matrix = matrix[np.ix_(pairs.of_row, pairs.of_row)] * pairs.linking.length
    return nodes, np.divide(1, matrix, where=matrix > 0, out=matrix) if pairs.linking.affinity else matrix


@pytest.mark.parametrize(
    "text",
    [
        SMALL,
        "source,target,weight\n" + SMALL,
        "My graph\n\nFROM,To,Weight\n" + SMALL + "\n\n",
        "Source;Target;Weight\n" + SMALL.replace(",", ";").replace(".", ","),
        SMALL.replace(",", " "),
        "kind,weight,source,target\nx,1,a,b\nx,2,b,c\ny,1,c,d\ny,0.5,d,a\n",
        ",p,q,w\n" + "".join(f"{at},{line}\n" for at, line in enumerate(SMALL.split())),
        SMALL + "b,a,1\nc,b,2\na,a,7\n",
        SMALL.replace("b,c,2", "b,c,1.5\nb,c,0.5"),
    ],
)
def test_an_edge_list_as_users_save_it(tmp_path, text):
    nodes, weights = read(tmp_path, text)
    assert nodes.names == list("abcd")
    np.testing.assert_allclose(weights, [[0, 1, 0, 0.5], [1, 0, 2, 0], [0, 2, 0, 1], [0.5, 0, 1, 0]], rtol=1e-6)


@pytest.mark.parametrize("header", ["", "package,needs\n", "source,target\n"])
@pytest.mark.parametrize("names", [["a", "b", "c"], ["7", "007", "12"], ["NA", "null", "x y"]])
def test_a_first_line_of_two_ids_is_an_edge(tmp_path, header, names):
    nodes, weights = read(tmp_path, header + "{0},{1}\n{1},{2}\n".format(*names))
    assert nodes.names == names and weights.sum() == 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SMALL + "a,c,-1\n", "line 5.*negative"),
        (SMALL + "a,c,heavy\n", "line 5.*not a number"),
        (SMALL + "a,,1\n", "row 4.*both a source and a target"),
        ("source,target,distance\n" + SMALL, "--input distances"),
        (pd.DataFrame(AMONG).to_csv(index=False, header=False), "--input affinities"),
        ("source,target\n", "no rows"),
    ],
)
def test_a_wrong_edge_list_is_refused_by_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("names", [list("uvwxyz"), [10, 20, 30, 40, 50, 60]])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False, "id"])
def test_a_matrix_with_or_without_names(tmp_path, names, header, index):
    frame = pd.DataFrame(AMONG, names, names).iloc[:, :: -1 if header and index else 1]
    text = frame.to_csv(header=header, index=bool(index), index_label=index if index == "id" else None)
    nodes, distances = read(tmp_path, text, "distances")
    assert nodes.names == (list(map(str, names)) if header or index else None)
    np.testing.assert_allclose(distances, AMONG, rtol=1e-6)


@pytest.mark.parametrize("text", ["node,kind\nd,y\na,x\nq,z\n", "d,y\na,x\n", "kind;ID\ny;d\nx;a\n", ",0\nd,y\na,x\n"])
def test_labels_go_by_id(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    labels = read(tmp_path, SMALL, labels=tmp_path / "labels.csv")[0].labels
    assert labels.text(labels.codes).tolist() == ["x", None, None, "y"]


def test_an_edge_list_without_input_is_pointed_out(tmp_path, caplog):
    EDGES.to_csv(tmp_path / "edges.csv", index=False)
    with pytest.raises(InputError, match="--labels is for the nodes of --input"):
        trained(tmp_path / "edges.csv", "--labels", tmp_path / "edges.csv")
    pd.DataFrame(np.column_stack(WHOLE.nonzero())[::9], columns=["u", "v"]).to_csv(tmp_path / "bare.csv", index=False)
    assert "--input edges" in Model.load(trained(tmp_path / "bare.csv", "--no-network", "--no-map")).manifest.notes[0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    EDGES.to_csv(folder / "edges.csv", index=False)
    pd.DataFrame({"id": NAMES, "kind": np.array(list("xyz"))[KIND]}).to_csv(folder / "kinds.csv", index=False)
    trained(folder / "edges.csv", "--input", "edges", "--labels", folder / "kinds.csv")
    return folder


def test_new_nodes_come_from_every_kind_of_file(folder, capsys):
    model, matrix = Model.load(folder / "edges.model"), pd.DataFrame(WHOLE[180:].toarray(), NAMES[180:], NAMES)
    order, records = model.catalog.names(np.arange(180)), [row[row > 0].to_dict() for _, row in matrix.iterrows()]
    expected, new = model.embed(records).embeddings, edge_frame(WHOLE).query("target in @matrix.index")
    matrix.to_csv(folder / "named.csv")
    np.save(folder / "plain.npy", matrix[order])
    save_npz(folder / "sparse.npz", WHOLE[180:][:, [int(name[1:]) for name in order]])
    (folder / "records.jsonl").write_text("\n".join(map(json.dumps, records)))
    for name in "named.csv", "plain.npy", "sparse.npz", "records.jsonl":
        close(model.embed(sample_files(model, [folder / name], Reading(), 99)[0]).embeddings, expected, 1e-5)
    close(model.embed(matrix).embeddings, expected, 1e-5)

    new.to_csv(folder / "new.csv", index=False, header=False)
    command("embed", folder / "edges.model", folder / "new.csv", "-o", folder / "out.csv", "--predict")
    placed = pd.read_csv(folder / "out.csv", index_col="id").loc[NAMES[180:]]
    close(placed[["dim_0", "dim_1"]], expected, 1e-5)
    command("evaluate", folder / "edges.model", folder / "new.csv", "--labels", folder / "kinds.csv", "--json")
    assert json.loads(capsys.readouterr().out)["label_accuracy"] > 0.9


def test_a_node_is_an_object_over_http(folder):
    with serving(folder / "edges.model") as server:
        reply = server.post("/neighbors", json={"inputs": [{"n3": 1, "n6": 2}, {"n999": 1}], "k": 3}).json()
        assert reply["ids"] == [["n6", "n3", None], [None] * 3] and reply["distances"][0] == [0.5, 1, None]
        assert (reply["predicted"], reply["outlier"], reply["map"][1]) == (["x", None], [False, True], [None, None])
        refusal = server.post("/embed", json={"inputs": {"n3": -1}})
        assert (refusal.status_code, refusal.json()["error"]["column"]) == (422, "n3")
        assert server.post("/compare", json={"inputs": {"n3": 1}}).status_code == 503
        example = server.get("/openapi.json").json()["components"]["schemas"]["PredictRequest"]["examples"][0]
        assert server.post("/predict", json=example).json()["outlier"] == [False]
        for pasted in json.dumps([{"n3": 1, "n6": 2}]), "new,n3,1\nnew,n6,2\n":
            assert server.post("/explorer/rows", content=pasted).json()["points"]["labels"] == ["x"]


def test_rows_and_edges_are_matched_by_id(folder):
    rows = pd.DataFrame(np.eye(3)[KIND] + sheet(200, 4)[:, :3] / 9, columns=list("abc")).assign(name=NAMES)
    rows[:10:-1].to_csv(folder / "rows.csv", index=False)
    model = Model.load(trained(folder / "rows.csv", "--edges", folder / "edges.csv", "--id", "name", "--no-network"))
    graph = Model.load(folder / "edges.model")
    by_id = pd.DataFrame(graph.coordinates, graph.catalog.names(np.arange(180)))
    close(model.coordinates[20:], by_id.loc[NAMES[179:10:-1]], 1e-4)
    assert np.isnan(model.coordinates[:20]).all() and "20 isolated row(s)" in " ".join(model.manifest.notes)
