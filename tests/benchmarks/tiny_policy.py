"""A tiny transformer that writes a chunk's tokens after one vector of state. Its last id is the end token."""

import torch
from torch import nn
from torch.nn import functional

WIDTH = 64
N_HEADS = 4
N_LAYERS = 2
MAX_TOKENS = 256
BATCH_SIZE = 64
LEARNING_RATE = 5e-3
PADDING = -1


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_in = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.attention_out = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, hidden, past):
        """Given the `past` keys and values, `hidden` is one position."""
        heads = self.attention_in(hidden).unflatten(2, (3, N_HEADS, -1)).permute(2, 0, 3, 1, 4)
        seen = heads[1:] if past is None else torch.cat([past, heads[1:]], dim=3)
        attended = functional.scaled_dot_product_attention(heads[0], *seen, is_causal=past is None)
        hidden = hidden + self.attention_out(attended.transpose(1, 2).flatten(2))
        return hidden + self.mlp(hidden), seen


class Policy(nn.Module):
    def __init__(self, n_features, vocab_size):
        super().__init__()
        self.end = vocab_size
        self.observe = nn.Sequential(nn.Linear(n_features, 4 * WIDTH), nn.ReLU(), nn.Linear(4 * WIDTH, WIDTH))
        self.tokens = nn.Parameter(0.1 * torch.randn(vocab_size + 1, WIDTH))  # the output's weights too
        self.positions = nn.Parameter(0.1 * torch.randn(MAX_TOKENS, WIDTH))
        self.layers = nn.ModuleList(Layer() for _ in range(N_LAYERS))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, states, ids, first=0, pasts=(None,) * N_LAYERS):
        """The positions from `first` on. The state is added at each. `ids` begin with the end token."""
        hidden = functional.embedding(ids[:, first:], self.tokens) + self.positions[first : ids.shape[1]]
        hidden = hidden + self.observe(states)[:, None]
        presents = []
        for layer, past in zip(self.layers, pasts, strict=True):
            hidden, present = layer(hidden, past)
            presents.append(present)
        return self.norm(hidden), presents

    def surprise(self, states, streams):
        """In nats, summed over the streams and their end tokens."""
        width = max(map(len, streams)) + 1
        targets = torch.tensor([[*ids, self.end, *[PADDING] * (width - len(ids) - 1)] for ids in streams])
        hidden, _ = self(states, functional.pad(targets[:, :-1].clamp(min=0), (1, 0), value=self.end))
        is_real = targets != PADDING
        return functional.cross_entropy(hidden[is_real] @ self.tokens.T, targets[is_real], reduction="sum")

    def fit(self, states, streams, n_updates):
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=n_updates, pct_start=0.1)
        for batch in torch.randint(len(streams), (n_updates, BATCH_SIZE)).tolist():
            batch.sort(key=lambda row: len(streams[row]))
            optimizer.zero_grad()
            for rows in (batch[: -BATCH_SIZE // 4], batch[-BATCH_SIZE // 4 :]):  # apart, they need less padding
                (self.surprise(states[rows], [streams[row] for row in rows]) / BATCH_SIZE).backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1)
            optimizer.step()
            schedule.step()

    @torch.no_grad()
    def generate(self, states, *, is_greedy, keep_valid=None):
        """A stream for each state, without its end token."""
        written = torch.full((len(states), MAX_TOKENS + 1), self.end)
        rows = torch.arange(len(states))  # that have not ended
        pasts = (None,) * N_LAYERS
        for position in range(MAX_TOKENS):
            hidden, pasts = self(states[rows], written[rows, : position + 1], position, pasts)
            logits = hidden[:, 0] @ self.tokens.T
            if keep_valid:
                logits = keep_valid(written[rows, : position + 1], logits)
            ids = logits.argmax(1) if is_greedy else _sampled(logits)
            written[rows, position + 1] = ids
            goes_on = ids != self.end
            rows, pasts = rows[goes_on], [past[:, goes_on] for past in pasts]
            if not len(rows):
                break
        return [row[row != self.end].tolist() for row in written]


def _sampled(logits):
    """Many times as fast as `multinomial`, which draws a number for each id."""
    totals = logits.softmax(1).cumsum(1)
    return torch.searchsorted(totals, (1 - torch.rand(len(logits), 1)) * totals[:, -1:])[:, 0]
