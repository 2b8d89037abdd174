"""Train the embedding network: AM-softmax over speakers, plus a frame-level speaker count."""

import copy
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from floorholder.common.arrays import FRAME_SHIFT, MEL_BINS, Floats
from floorholder.dsp import mfcc
from libs.training.examples import ExampleGenerator
from libs.training.muon import Muon
from libs.training.network import EMBEDDING_SIZE, EmbeddingNetwork, load_onnx_weights
from libs.training.verification import compute_equal_error_rate, score_pairs

logger = logging.getLogger(__name__)

SCALE, MARGIN = 30.0, 0.2
OVERLAP_WEIGHT, COUNT_WEIGHT = 0.4, 3.0
LEARNING_RATE = 2.5e-3
STEPS_PER_CHECKPOINT = 250
_CLIP_FRAMES = 128


class Trainer:
    """Resumes from `checkpoint` if it exists; otherwise fine-tunes `start`, if that is given."""

    def __init__(
        self, examples: ExampleGenerator, checkpoint: Path, start: Path | None = None
    ) -> None:
        torch.manual_seed(0)
        torch.set_flush_denormal(True)  # the softmax produces many denormals, which are slow
        self._examples, self._checkpoint, self.step = examples, checkpoint, 0
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._network = network = EmbeddingNetwork().to(self._device)
        self._centers = centers = torch.nn.Embedding(
            examples.class_count, EMBEDDING_SIZE, device=self._device
        )
        centers.weight.data /= EMBEDDING_SIZE**0.5
        if start:
            load_onnx_weights(network, start)
            if not checkpoint.exists():
                centers.weight.data = self._compute_initial_centers()
        self._average = copy.deepcopy(network).eval()
        parameters = list(network.train().parameters())
        self._optimizers = [
            Muon([p for p in parameters if p.ndim == 2], LEARNING_RATE, weight_decay=0.1),
            torch.optim.Adam([*(p for p in parameters if p.ndim != 2), centers.weight], fused=True),
        ]
        self._stateful_objects: list[torch.nn.Module | torch.optim.Optimizer] = [
            network,
            centers,
            self._average,
            *self._optimizers,
        ]
        if checkpoint.exists():
            self.step, *states = torch.load(checkpoint, self._device)
            for stateful, state in zip(self._stateful_objects, states, strict=True):
                stateful.load_state_dict(state)

    def train(self, steps: int, workers: int = 0) -> Iterator[EmbeddingNetwork]:
        """Yield the moving average of the network, on the CPU, after each checkpoint."""
        batch_indices, losses = range(self.step, steps), []
        batches = torch.utils.data.DataLoader[Tensor](
            self._examples,  # type: ignore[arg-type]
            batch_size=None,
            sampler=batch_indices,
            num_workers=workers,
            # Any other start method would pickle the memory-mapped voices into each worker.
            multiprocessing_context="fork" if workers else None,
        )
        for batch in tqdm(batches, unit="step", disable=None):
            self.step += 1
            # Linear warm-up over 100 steps, and linear decay over the last two thirds.
            rate = LEARNING_RATE * min(self.step / 100, 1, 1.5 * (1 - (self.step - 1) / steps))
            losses.append(self._run_step(batch, rate))
            if self.step % STEPS_PER_CHECKPOINT == 0 and self.step < steps:
                logger.info("step %d: losses %s", self.step, np.mean(losses, axis=0).round(3))
                losses.clear()
                yield self._save_checkpoint()
        yield self._save_checkpoint()

    def _run_step(self, batch: list[Tensor], rate: float) -> list[float]:
        power, activity, speakers, count_targets = (tensor.to(self._device) for tensor in batch)
        vectors, counts = self._network(power)
        margin = MARGIN * min(1, self.step / 500)
        losses = (
            compute_speaker_loss(vectors, activity, speakers, self._centers.weight, margin),
            functional.nll_loss(counts.transpose(1, 2), count_targets),
        )
        torch.autograd.backward(losses[0] + COUNT_WEIGHT * losses[1])
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
        states = self._average.state_dict().values(), self._network.state_dict().values()
        for average, new in zip(*states, strict=True):
            if average.is_floating_point():
                average.lerp_(new, max(0.01, 1 / self.step))
        return [loss.item() for loss in losses]

    def _save_checkpoint(self) -> EmbeddingNetwork:
        partial_path = self._checkpoint.with_suffix(".part")
        torch.save(
            [self.step, *(stateful.state_dict() for stateful in self._stateful_objects)],
            partial_path,
        )
        partial_path.replace(self._checkpoint)
        return copy.deepcopy(self._average).cpu()

    def _compute_initial_centers(self) -> Tensor:
        """Each speaker's embedding of one clip. Speakers recur too seldom to start at random."""
        rng, length = np.random.default_rng(0), _CLIP_FRAMES * FRAME_SHIFT + 2 * mfcc.MARGIN

        def compute_mel_power(speaker: int) -> Floats:
            frames = mfcc.cut_frames(self._examples.draw_speech(rng, speaker, length) * 1000)
            return mfcc.compute_power_spectrum(frames)[0] @ mfcc.build_mel_filters(MEL_BINS)

        speakers = torch.split(torch.arange(self._examples.class_count), 32)
        clips = (
            np.array([compute_mel_power(speaker) for speaker in batch.tolist()])
            for batch in speakers
        )
        return torch.cat([embed_clips(self._network.eval(), batch) for batch in clips])


def compute_speaker_loss(
    vectors: Tensor, activity: Tensor, speakers: Tensor, centers: Tensor, margin: float
) -> Tensor:
    """From vectors [B, T, D], activity [B, 2, T], speakers [B, 2] and centers [classes, D].

    Logits are SCALE (cosine - m), with m = margin min(frames / 20, 1) for the target class only.
    """
    is_overlap = activity.all(1, keepdim=True)
    masks = torch.cat([activity & ~is_overlap, is_overlap], 1).float()  # speaker 0, 1, overlap
    lengths = masks.sum(2)
    pooled, centers = functional.normalize(masks @ vectors, dim=2), functional.normalize(centers)
    example, slot = torch.nonzero(lengths[:, :2], as_tuple=True)
    targets, single_scores = speakers[example, slot], pooled[example, slot] @ centers.T
    margins = margin * (lengths[example, slot] / 20).clamp(max=1)
    single_scores = single_scores.scatter_add(1, targets[:, None], -margins[:, None])
    # Overlap must score high for each of its two speakers, with the other one masked out.
    pairs = speakers[lengths[:, 2] > 0]
    overlap_scores = (pooled[lengths[:, 2] > 0, 2] @ centers.T).repeat_interleave(2, 0)
    overlap_scores = overlap_scores.scatter(1, pairs.flip(1).reshape(-1, 1), -1.0)
    single_loss = functional.cross_entropy(SCALE * single_scores, targets, reduction="sum")
    overlap_loss = functional.cross_entropy(SCALE * overlap_scores, pairs.ravel(), reduction="sum")
    return (single_loss + OVERLAP_WEIGHT * overlap_loss) / speakers.numel()


@torch.no_grad()
def embed_clips(network: EmbeddingNetwork, power: Floats) -> Tensor:
    """[clips, T, MEL_BINS] -> unit vectors [clips, D]."""
    device = next(network.parameters()).device
    return functional.normalize(network(torch.tensor(power, device=device))[0].sum(1))


def compute_validation_eer(vectors: Floats) -> float:
    """The equal error rate in percent, over all pairs of unit vectors [speakers, clips, D]."""
    speakers = np.arange(len(vectors)).repeat(vectors.shape[1])
    return compute_equal_error_rate(*score_pairs(np.concatenate(vectors), speakers))
