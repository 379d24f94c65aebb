# Single films with real reports. Give Open-i's folder with --data.
data: {test_share: 0.2}
images: {size: 180, crop: 168}
model: {image_layers: 9}
stage1: {max_steps: 50}
stage2: {max_steps: 100}
stage3: {max_steps: 100}
stage4: {max_steps: 1200}
