"""How many launches the layers of real models take in bfloat16, and how many bytes those move.

Each bound adds up what the layer's steps must read and write if only elementwise ops fuse. A copy
in float32, stored scores, repeated keys or an unfolded image would break it.
"""

import pytest
from support.emulator import emulated, traffic_of

import tensord as td

pytestmark = [pytest.mark.cuda, pytest.mark.emulator]

F = td.nn.functional
WIDTH, HIDDEN, HEADS, SHARED, SIZE = 128, 384, 4, 1, 32
# For what is small beside the rest: statistics, a norm's weight, rotation tables, partial sums.
SLACK = 1.05


@pytest.fixture
def measure():
    with emulated(TRACE=1) as daemon, td.connect(daemon.address):

        def run(function, *inputs):
            program = td.jit(function)
            program(*inputs)  # The first run checks the routes.
            with traffic_of(daemon) as traffic:
                results = program(*inputs)
            assert results is not None
            return traffic

        yield run


def normal(*shape):
    return (td.randn(*shape) / 8).bfloat16()


class LlamaLayer:
    SHAPES = [(WIDTH, WIDTH)] * 2 + [(SHARED * SIZE, WIDTH)] * 2
    SHAPES += [(HIDDEN, WIDTH)] * 2 + [(WIDTH, HIDDEN)]
    WEIGHTS = sum(rows * columns for rows, columns in SHAPES)

    def __init__(self, bits=16):
        self.weights, self.gain = [normal(*shape) for shape in self.SHAPES], normal(WIDTH)
        self.packed = [F.quantize_weight(w, bits) for w in self.weights] if bits < 16 else None

    def linear(self, x, i):
        return (
            F.quantized_linear(x, *self.packed[i]) if self.packed else F.linear(x, self.weights[i])
        )

    def __call__(self, x, attend):
        y = F.rms_norm(x, (WIDTH,), self.gain)
        heads = [self.linear(y, i).view(1, x.shape[1], -1, SIZE).transpose(1, 2) for i in (0, 2, 3)]
        x = x + self.linear(attend(*heads).transpose(1, 2).reshape(x.shape), 1)
        y = F.rms_norm(x, (WIDTH,), self.gain)
        return x + self.linear(F.silu(self.linear(y, 4)) * self.linear(y, 5), 6)


def test_a_llama_layer(measure):
    layer, tokens = LlamaLayer(), 256

    def attend(*heads):
        return F.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True)

    traffic = measure(lambda x: layer(x, attend), normal(1, tokens, WIDTH))
    stream, shared, hidden = (tokens * n for n in (WIDTH, SHARED * SIZE, HIDDEN))
    steps = {  # Launches, and elements.
        "norms": (2, 2 * 2 * stream),
        "products": (7, layer.WEIGHTS + tokens * sum(map(sum, layer.SHAPES))),
        "attention, and its statistics": (2, 2 * stream + 2 * shared),
        "merging the heads": (1, 2 * stream),
        "gate": (1, 3 * hidden),
        "residuals": (2, 2 * 3 * stream),
    }
    assert_within(traffic, steps)


def assert_within(traffic, steps):
    launches, elements = map(sum, zip(*steps.values()))
    assert traffic.launches <= launches, traffic
    assert elements < traffic.bytes <= 2 * elements * SLACK, traffic


@pytest.mark.parametrize("bits", [16, 8, 4])
def test_a_decoding_step_reads_the_weights_and_the_used_cache_once(measure, bits):
    layer, room, used = LlamaLayer(bits), 4096, 2048
    caches = [normal(1, SHARED, room, SIZE) for _ in range(2)]
    mask = (td.arange(room) < used).view(1, room)

    def attend(query, *latest):
        for cache, row in zip(caches, latest):
            cache[:, :, used - 1 : used] = row
        return F.scaled_dot_product_attention(query, *caches, mask, enable_gqa=True)

    traffic = measure(lambda x: layer(x, attend), normal(1, 1, WIDTH))
    scales = layer.WEIGHTS / 32 if bits < 16 else 0
    steps = {
        "norms, gate and residuals": (5, 0),
        "products": (7, layer.WEIGHTS * bits / 16 + scales + sum(map(sum, layer.SHAPES))),
        "appending to the cache": (2, 0),
        "attention": (1, 2 * SHARED * used * SIZE + room / 2),
        "float32 parts of 256 keys each, and merging them": (1, 4 * room / 256 * HEADS * SIZE),
    }
    assert_within(traffic, steps)


def test_a_resnet_block_forward_and_backward(measure):
    shape = batch, side, _, channels = 8, 16, 16, 32
    x, grad = (normal(*shape).permute(0, 3, 1, 2) for _ in range(2))
    filters = [
        normal(channels, 3, 3, channels).permute(0, 3, 1, 2).requires_grad_() for _ in range(2)
    ]
    gain = normal(channels)
    settings = None, (1, 1), (1, 1), (1, 1), False, (0, 0), 1

    def block(x, grad):
        """In the ops that the PyTorch device sends."""
        saved, y = [], x.requires_grad_()
        for weight in filters:
            convolved = td.aten.convolution(y, weight, *settings)
            normed, *statistics = td.aten.batch_norm(
                convolved, None, None, gain, gain, True, 0.1, 1e-5
            )
            output = (normed if weight is filters[0] else normed + x.detach()).relu()
            saved.append((y, weight, convolved, statistics, output))
            y = output.detach().requires_grad_()
        gradients, masked = [], []
        for y, weight, convolved, statistics, output in reversed(saved):
            masked.append(td.where(output > 0, grad, 0))
            by_input, *by_parameters = td.aten.batch_norm_backward(
                masked[-1], convolved, *statistics, gain, True
            )
            grad, by_weight = td.autograd.grad(convolved, (y, weight), by_input)
            gradients += [by_weight, *by_parameters]
        return grad + masked[0], *gradients

    traffic = measure(block, x, grad)
    image, weight = batch * side * side * channels, 9 * channels**2
    steps = {
        "convolutions, three ways each": (6, 6 * (2 * image + weight)),
        "mean, variance, and output with ReLU": (2 * 8, 2 * 4 * image),
        "ReLU's gradient, two sums, and the input's gradient": (2 * 10, 2 * 8 * image),
        "the shortcut, and its gradient": (1, 4 * image),
    }
    assert_within(traffic, steps)
