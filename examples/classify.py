"""Names what a photograph shows, with ResNet-18 in the daemon: `classify.py [IMAGE]`.

The first run downloads timm/resnet18.a1_in1k, about 47 MB, from Hugging Face. The default
photograph is one that scikit-learn ships.
"""

import sys

import timm
import torch
from PIL import Image
from sklearn.datasets import load_sample_image

import tensord.torch

NAME = "timm/resnet18.a1_in1k"
print(f"loading {NAME} onto {tensord.torch.get_device_name()}", file=sys.stderr)
model = timm.create_model(f"hf_hub:{NAME}", pretrained=True).eval().to("tensord")
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))

image = Image.open(sys.argv[1]) if sys.argv[1:] else Image.fromarray(load_sample_image("china.jpg"))
with torch.no_grad():
    chances, classes = (
        model(prepare(image.convert("RGB"))[None].to("tensord"))[0].softmax(0).topk(5)
    )
for chance, index in zip(chances.tolist(), classes.tolist()):
    print(f"{chance:6.1%}  {timm.data.ImageNetInfo().index_to_description(index)}")
