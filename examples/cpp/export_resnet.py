"""Exports ResNet-18 for classify_photo.cpp."""

import argparse

import jute as jt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the file to write")
    parser.add_argument("--weights", help="a checkpoint; by default, torchvision's is downloaded")
    parser.add_argument("--target", action="append", help="by default, every level of this machine's architecture")
    options = parser.parse_args()

    model = jt.models.resnet18(pretrained=options.weights is None).eval()
    if options.weights:
        model.load(options.weights)
    mean, deviation = jt.array([0.485, 0.456, 0.406]), jt.array([0.229, 0.224, 0.225])

    # All the arithmetic goes inside, because the C++ program has no compiler for operators of its own.
    def classify(pixels: jt.Var) -> tuple[jt.Var, jt.Var]:
        image = (pixels.float32() / 255 - mean) / deviation
        scores = model(image.permute(2, 0, 1)[None])[0]
        return jt.topk(jt.nn.softmax(scores, 0), 5)

    jt.export(classify, options.output, [(jt.zeros((224, 224, 3), "uint8"),)], options.target)


if __name__ == "__main__":
    main()
