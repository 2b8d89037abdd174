"""The output of an error-free segmenter for a given activity matrix."""

import numpy as np

from floorholder.segmentation import windows

CLASSES = {(): 0, (0,): 1, (1,): 2, (2,): 3, (0, 1): 4, (0, 2): 5, (1, 2): 6}


def make_ideal_rows(activity):
    """Each window numbers its first three speakers by first appearance. The rest share track c."""
    num_samples = len(activity) * 160
    rows = []
    for start in windows.window_starts(num_samples):
        centers = (
            start
            + windows.FIRST_FRAME_CENTER
            + windows.FRAME_STEP * np.arange(windows.WINDOW_FRAMES)
        )
        local = activity[np.minimum(centers // 160, len(activity) - 1)]
        patterns, first_frames, pattern_indices = np.unique(
            local, axis=0, return_index=True, return_inverse=True
        )
        local_indices, classes = {}, np.zeros(len(patterns), int)
        for index in np.argsort(first_frames):
            active = np.flatnonzero(patterns[index])
            local_speakers = {
                local_indices.setdefault(p, min(len(local_indices), 2)) for p in active
            }
            classes[index] = CLASSES[tuple(sorted(local_speakers))]
        rows.append(np.log(np.eye(7)[classes[pattern_indices]] * 0.993 + 0.001))
    return np.concatenate(rows).astype(np.float32)


def make_ideal_windows(activity):
    return windows.Windows(make_ideal_rows(activity), len(activity) * 160)


def make_activity(turns, seconds):
    """From (start, end, speaker) in seconds."""
    activity = np.zeros((round(seconds * 100), 1 + max(turn[2] for turn in turns)), bool)
    for start, end, speaker in turns:
        activity[round(start * 100) : round(end * 100), speaker] = True
    return activity
