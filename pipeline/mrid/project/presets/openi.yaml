# Single films with real reports. Give Open-i's folder with --data. Chosen on its validation split.
data: {test_share: 0.2}
images: {size: 180, crop: 168}
model: {image_layers: 9}
train: {finding_repeats: 3}
objectives: {direction_weight: 0.0}
stage1: {max_steps: 50}
stage2: {max_steps: 100}
stage3: {max_steps: 100}
stage4: {max_steps: 800, shuffle_sentences: false, keep_best: false}
