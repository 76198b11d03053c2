import math
import warnings
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks.harness.timing.host import Host
from benchmarks.mesh import Mesh
from primitives import MeshAdjacency, MeshEdge, quat_between_vectors, transform_expand
from tests.primitives.backends import OUTPUT_VIEWS

SQUARE = [[0, 1, 2], [2, 1, 3]]
SQUARE_TABLE = [
    [0, 1, 2, -1, 0, -1],
    [1, 2, 0, 3, 0, 1],
    [2, 0, 1, -1, 0, -1],
    [1, 3, 2, -1, 1, -1],
    [3, 2, 1, -1, 1, -1],
]


def rows_of(adjacency):
    return [(key, (e.v0, e.v1, e.o0, e.o1, e.f0, e.f1)) for key, e in adjacency.edges.items()]


def test_two_triangles(path):
    adjacency = MeshAdjacency(path.put(np.int32(SQUARE)), 2)
    assert path.get(adjacency.table).tolist() == SQUARE_TABLE
    assert isinstance(adjacency.table, np.ndarray) == (path.device is None)
    assert list(adjacency.edges) == [(0, 1), (1, 2), (0, 2), (1, 3), (2, 3)]
    assert adjacency.edges[1, 2] == MeshEdge(1, 2, 0, 3, 0, 1)


@pytest.mark.filterwarnings("ignore:the mesh is non-manifold")
@pytest.mark.parametrize(("faces", "vertices"), [(1, 1), (40, 5), (300, 40), (3000, 2**31)])
def test_soups_with_degenerate_and_crowded_edges_match_one_edge_at_a_time(backend, faces, vertices):
    rng = np.random.default_rng(faces)
    pool = np.r_[0, vertices - 1, rng.integers(0, vertices, 150)]
    indices = rng.choice(pool, (faces, 3)).astype(np.int32)
    by_hand = MeshAdjacency([], 0)
    for face, (a, b, c) in enumerate(indices):
        for corners in ((a, b, c), (b, c, a), (c, a, b)):
            by_hand.add_edge(*corners, face)
    adjacency = MeshAdjacency(backend.put(indices), faces)
    assert rows_of(adjacency) == rows_of(by_hand)
    assert np.array_equal(backend.get(adjacency.table), by_hand.table)


@pytest.mark.filterwarnings("ignore:the mesh is non-manifold")
def test_the_table_is_warps():
    warp = pytest.importorskip("warp._src.utils")

    @given(st.lists(st.lists(st.integers(0, 7), min_size=3, max_size=3), max_size=30))
    def compare(faces):
        ours, theirs = (kind(faces, len(faces)) for kind in (MeshAdjacency, warp.MeshAdjacency))
        assert rows_of(ours) == rows_of(theirs)

    compare()


@pytest.mark.parametrize("view", OUTPUT_VIEWS)
@pytest.mark.parametrize(("dtype", "shape"), [("i8", (-1, 3)), ("u2", (-1,))])
def test_any_view_of_indices_and_only_num_tris_of_them(path, view, dtype, shape):
    indices = path.place(np.array([*SQUARE, [3, 1, 9]], dtype).reshape(shape), view)
    assert path.get(MeshAdjacency(indices.array, 2).table).tolist() == SQUARE_TABLE
    assert np.array_equal(indices.read(), indices.values)


def test_no_triangles(path):
    adjacency = MeshAdjacency(path.put(np.int32(SQUARE)), 0)
    assert adjacency.table.shape == (0, 6) and adjacency.edges == {}


def test_a_third_face_is_left_out_with_one_warning(path):
    with pytest.warns(RuntimeWarning, match="1 edge has more than two") as caught:
        adjacency = MeshAdjacency(path.put(np.int32([*SQUARE, [1, 2, 4], [2, 1, 5]])), 4)
    assert [warning.filename for warning in caught] == [__file__]
    assert astuple(adjacency.edges[1, 2]) == (1, 2, 0, 3, 0, 1) and len(adjacency.edges) == 9
    with pytest.warns(RuntimeWarning, match="non-manifold"):
        adjacency.add_edge(2, 1, 6, 4)
    assert adjacency.edges[1, 2].f1 == 1


@pytest.mark.parametrize("place", ["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_the_arrays_follow_add_edge(place, request):
    xp = np if place == "host" else request.getfixturevalue("cupy")
    adjacency = MeshAdjacency(xp.array(SQUARE), 2)
    assert adjacency.f1.tolist() == [-1, 1, -1, -1, -1] and adjacency.f1.flags.c_contiguous
    adjacency.add_edge(1, 0, 7, 2)
    adjacency.add_edge(7, 1, 0, 2)
    assert isinstance(adjacency.table, xp.ndarray) and adjacency.v0.flags.c_contiguous
    assert adjacency.table[[0, 5]].tolist() == [[0, 1, 2, 7, 0, 2], [7, 1, 0, -1, 2, -1]]


@pytest.mark.parametrize(("vertex", "dtype"), [(-1, "i4"), (2**31, "i8"), (2**32, "i8")])
def test_a_vertex_that_int32_cannot_number_is_refused(path, vertex, dtype):
    with pytest.raises(ValueError, match="indices has 1 out of range"):
        MeshAdjacency(path.put(np.array([[0, 1, 2], [2, vertex, 3]], dtype)), 2)


@pytest.mark.parametrize(
    ("indices", "num_tris", "error", "text"),
    [
        (np.float32(SQUARE), 2, TypeError, "dtype float32"),
        (np.zeros((3, 4), int), 3, ValueError, r"shape \(3, 4\)"),
        ([0, 1, 2, 3], 1, ValueError, r"shape \(4,\)"),
        ([[0, 1, 2], [3]], 2, ValueError, "uneven"),
        (SQUARE, 3, ValueError, "num_tris is 3, but must be from 0 to 2"),
        (SQUARE, True, TypeError, "num_tris"),
        (np.broadcast_to(0, (2**30, 3)), 2**30, ValueError, "what a sort can take"),
    ],
)
def test_bad_meshes(indices, num_tris, error, text):
    with pytest.raises(error, match=text):
        MeshAdjacency(indices, num_tris)


def test_a_mesh_cannot_be_captured(emulator):
    with emulator.device.capture(0) as graph, pytest.raises(ValueError, match="captured"):
        MeshAdjacency(emulator.put(np.int32(SQUARE)), 2)
    assert graph == []


@pytest.mark.gpu
def test_a_large_shuffled_mesh_in_torch_matches_the_host(cupy):
    torch = pytest.importorskip("torch")
    side, rng = 500, np.random.default_rng(0)
    corner = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    faces = rng.permutation((corner + [0, 1, side, side, 1, side + 1]).reshape(-1, 3))
    with torch.cuda.stream(torch.cuda.Stream()), warnings.catch_warnings(action="error"):
        indices = torch.zeros(faces.shape, dtype=torch.int64, device="cuda")
        source = torch.from_numpy(faces).cuda()
        torch.cuda._sleep(50_000_000)
        adjacency = MeshAdjacency(indices.copy_(source), len(faces))
    assert np.array_equal(adjacency.table.get(), MeshAdjacency(faces, len(faces)).table)
    assert int((adjacency.f1 < 0).sum()) == 4 * (side - 1)


def unit(vectors):
    vectors = vectors / np.abs(vectors).max(-1, keepdims=True)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.mark.parametrize(("dtype", "error"), [("f4", 5e-7), ("f8", 5e-14)])
def test_quaternions_turn_a_to_b_however_nearly_opposite(path, dtype, error):
    rng = np.random.default_rng(0)
    a = np.r_[rng.normal(size=(200, 3)), np.eye(3), -np.eye(3)]
    noise = rng.normal(size=a.shape)
    b = np.stack([noise, a, -a, -3 * a, *(noise * 10.0**-power - a for power in range(1, 18))])
    huge = np.finfo(dtype).max / 100
    a, b = (a * huge).astype(dtype), (b / huge).astype(dtype)
    turns = path.get(quat_between_vectors(path.put(a, "transposed"), path.put(b, "reversed")))
    assert (turns.dtype, turns.shape) == (dtype, (*b.shape[:2], 4))

    a, b, turns = (np.float64(x).reshape(-1, x.shape[-1]) for x in (a + 0 * b, b, turns))
    assert np.abs(np.linalg.norm(turns, axis=1) - 1).max() < error
    assert np.abs(Rotation.from_quat(turns).apply(unit(a)) - unit(b)).max() < error
    # The shortest arc has its axis across a.
    assert np.abs((turns[:, :3] * unit(a)).sum(1)).max() < error and turns[:, 3].min() >= 0


def test_one_written_vector_goes_with_an_array_anywhere(path):
    half = math.sqrt(0.5)
    vectors = path.put(np.float32([[2, 0, 0], [0, 0, 0], [np.nan, 0, 0], [0, np.inf, 0]]))
    for turns, sign in (
        (quat_between_vectors(vectors, (0, 5, 0)), 1),
        (quat_between_vectors([0, 5, 0], vectors), -1),
    ):
        turns = path.get(turns)
        assert turns.dtype == np.float32 and np.isnan(turns[2:]).all()
        assert np.allclose(turns[:2], [[0, 0, sign * half, half], [0, 0, 0, 1]])
    assert quat_between_vectors(path.put(np.zeros((0, 3), "i4")), (1, 0, 0)).shape == (0, 4)


def test_warps_vectors_and_transforms():
    wp = pytest.importorskip("warp")
    turn = quat_between_vectors(wp.vec3(1, 2, 3), wp.vec3(-2, 0, 1))
    turned = Rotation.from_quat(turn).apply(unit(np.array([1, 2, 3])))
    assert np.allclose(turned, unit(np.array([-2, 0, 1])))
    position, rotation = transform_expand(wp.transform((1, 2, 3), (0, 0, 0, 1)))
    assert (position.tolist(), rotation.tolist()) == ([1, 2, 3], [0, 0, 0, 1])


def test_bad_vectors(emulator):
    with pytest.raises(ValueError, match=r"b has shape \(2,\)"):
        quat_between_vectors((1, 0, 0), (1, 0))
    with pytest.raises(ValueError, match="must broadcast"):
        quat_between_vectors(np.ones((2, 3)), np.ones((4, 3)))
    with pytest.raises(TypeError, match="a must hold only numbers"):
        quat_between_vectors(["x", 0, 0], (1, 0, 0))
    with pytest.raises(ValueError, match="b is on the host"):
        quat_between_vectors(emulator.put(np.ones(3)), np.ones(3))
    with pytest.raises(ValueError, match="length 7"):
        transform_expand(range(6))


@pytest.mark.parametrize("place", ["host", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_transforms_expand_into_views(place, request):
    xp = np if place == "host" else request.getfixturevalue("cupy")
    transforms = xp.arange(14.0).reshape(2, 7)
    position, rotation = transform_expand(transforms)
    transforms[1, 6] = -1
    assert position.tolist() == [[0, 1, 2], [7, 8, 9]] and rotation[1].tolist() == [10, 11, 12, -1]


@pytest.mark.parametrize("column", range(6))
def test_the_benchmark_notices_one_wrong_cell(column):
    case = Mesh._on(Host())
    case.setup("shuffled", 1000)
    case.run("shuffled", 1000)
    case.check()
    case.outputs[0][7, column] += 1
    with pytest.raises(AssertionError, match="wrong answer"):
        case.check()
