"""The real loading code, on tiny models with random weights that are built and saved here."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import save_file

from grovr import GrovrWarning, InputError
from grovr.represent import Images, Texts, Tiles, embed, embed_batches, train_sae
from represent.samples import write_tile

TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
VISION = TINY | {"image_size": 16, "patch_size": 8}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "dry", "wet", "road", "far", "market"]
TEXT = TINY | {"vocab_size": len(WORDS), "max_position_embeddings": 8}
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 16, 16, 3), dtype=np.uint8)
SCALED = torch.tensor(PIXELS / 127.5 - 1, dtype=torch.float32).permute(0, 3, 1, 2)
SENTENCES = ["dry", "wet road far market", "far market"]


def processor(channels=3):
    size = {"height": 16, "width": 16}
    return hf.ViTImageProcessor(size=size, image_mean=[0.5] * channels, image_std=[0.5] * channels)


def tokenizer():
    return hf.BertTokenizer(vocab={word: i for i, word in enumerate(WORDS)})


def save(folder, model, *helpers):
    for part in (model, *helpers):
        part.save_pretrained(folder)
    return model.eval().requires_grad_(False)


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vit")
    config = hf.ViTConfig(**VISION, hidden_dropout_prob=0.5)
    return folder, save(folder, hf.ViTForImageClassification(config), processor()).vit


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for number, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(tmp_path / "photos" / f"{number:03}.png")
    return tmp_path / "photos"


def test_images_get_the_frozen_models_own_output_at_any_batch_size(vit, photos):
    folder, model = vit
    tokens = model(SCALED).last_hidden_state
    for batch_size in (2, 32):
        found = embed(Images(photos), folder, batch_size=batch_size)
        np.testing.assert_allclose(found, tokens.mean(1), atol=1e-5)
    assert list(found.index) == ["000", "001", "002", "003", "004"]
    np.testing.assert_allclose(
        embed(Images(PIXELS), folder, pooling="first"), tokens[:, 0], atol=1e-5
    )
    patches = embed_batches(Images(PIXELS), folder, pooling="tokens", batch_size=2)
    assert train_sae(patches, atoms=4, k=1, steps=2).fit.rows == 5 * 4


def test_a_hub_name_is_looked_up_in_the_hubs_cache(vit, tmp_path, monkeypatch):
    entry = tmp_path / "models--tests--tiny"
    shutil.copytree(vit[0], entry / "snapshots" / ("a" * 40))
    (entry / "refs").mkdir()
    (entry / "refs" / "main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert embed(Images(PIXELS), "tests/tiny").equals(embed(Images(PIXELS), vit[0]))
    with pytest.raises(InputError, match="Cannot load the model 'tests/absent'"):
        embed(Images(PIXELS), "tests/absent")


def test_padding_does_not_reach_a_texts_embedding_and_cuts_are_counted(tmp_path):
    model = save(tmp_path, hf.BertModel(hf.BertConfig(**TEXT)), tokenizer())
    alone = [model(**tokenizer()(s, return_tensors="pt"))[0][0].mean(0) for s in SENTENCES]
    texts = Texts(pd.Series([*SENTENCES, "dry " * 20], index=list("abcd")))
    with pytest.warns(GrovrWarning, match="1 of 4 texts are longer"):
        found = embed(texts, tmp_path)
    np.testing.assert_allclose(found.loc[["a", "b", "c"]], torch.stack(alone), atol=1e-5)
    with pytest.raises(InputError, match="does not take images"):
        embed(Images(PIXELS), tmp_path)


def test_a_dual_encoder_embeds_images_and_texts_with_its_two_halves(tmp_path):
    config = hf.CLIPConfig(
        text_config=TEXT | {"bos_token_id": 2, "eos_token_id": 3, "pad_token_id": 0},
        vision_config=VISION,
        projection_dim=4,
    )
    model = save(tmp_path, hf.CLIPModel(config), processor(), tokenizer())
    found = embed(Images(PIXELS), tmp_path, pooling="model")
    np.testing.assert_allclose(found, model.get_image_features(SCALED).pooler_output, atol=1e-5)
    ids = tokenizer()(SENTENCES[2], return_tensors="pt")["input_ids"]
    found = embed(Texts(SENTENCES), tmp_path, pooling="model")
    np.testing.assert_allclose(found[2:], model.get_text_features(ids).pooler_output, atol=1e-5)


def test_a_six_band_masked_autoencoder_sees_every_band_and_patch(tmp_path, vit):
    config = hf.ViTMAEConfig(**VISION, num_channels=6)
    model = save(tmp_path / "mae", hf.ViTMAEModel(config), processor(6))
    bands = np.random.default_rng(1).uniform(0.05, 0.3, (6, 16, 16)).astype(np.float32)
    tiles = Tiles([write_tile(tmp_path / "a.tif", bands)], sensor="landsat7")
    model.config.mask_ratio = 0.0
    expected = model(torch.tensor(2 * bands[None] - 1)).last_hidden_state.mean(1)
    np.testing.assert_allclose(embed(tiles, tmp_path / "mae"), expected, atol=1e-5)
    true_colour = Images([tiles.example(tile) for tile in tiles.read()])
    np.testing.assert_array_equal(embed(tiles, vit[0]), embed(true_colour, vit[0]))
    with pytest.raises(InputError, match="takes 6 channels"):
        embed(Images(PIXELS), tmp_path / "mae")


def test_a_convolutional_model_is_averaged_over_its_last_map(tmp_path):
    config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    model = save(tmp_path, hf.ResNetModel(config), processor())
    expected = model(SCALED).pooler_output.flatten(1)
    np.testing.assert_allclose(embed(Images(PIXELS), tmp_path), expected, atol=1e-5)


def test_a_model_with_missing_parts_is_refused_not_filled_at_random(vit, tmp_path):
    with pytest.raises(InputError, match="no weights for 'pooler"):
        embed(Images(PIXELS), vit[0], pooling="model")
    save(tmp_path, hf.BertModel(hf.BertConfig(**TEXT)))
    with pytest.raises(InputError, match="no tokenizer"):
        embed(Texts(SENTENCES), tmp_path)


def test_code_in_a_models_folder_is_not_run(tmp_path):
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(
        '{"model_type": "x", "auto_map": {"AutoConfig": "custom.C", "AutoModel": "custom.M"}}'
    )
    with pytest.raises(InputError, match="Cannot load"):
        embed(Images(PIXELS), tmp_path)
    assert not (tmp_path / "ran").exists()


def test_every_unreadable_file_is_named_before_the_model_runs(photos):
    (photos / "001.png").write_bytes((photos / "001.png").read_bytes()[:200])
    (photos / "zzz.jpg").write_text("not a picture")
    (photos / "phone.heic").write_text("")
    (photos / "._000.png").write_text("")
    calls = []
    with pytest.warns(GrovrWarning, match="'phone.heic'"):
        images = Images(photos)
    with pytest.raises(InputError, match=r"(?s)2 of 6 images.*001\.png.*zzz\.jpg"):
        embed(images, calls.append, batch_size=1)
    assert not calls
    with pytest.raises(InputError, match="b: it is missing"):
        embed(Texts({"a": "dry", "b": None}), calls.append)


def test_pictures_are_read_as_a_viewer_shows_them(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.png", exif=turned)
    Image.fromarray(PIXELS[0, :, :, 0].astype(np.uint16) * 257).save(tmp_path / "b.png")
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save(tmp_path / "c.png")
    upright, deep, clear = map(np.asarray, Images(tmp_path).read())
    np.testing.assert_array_equal(upright, np.rot90(PIXELS[0], -1))
    np.testing.assert_array_equal(deep[:, :, 1], PIXELS[0, :, :, 0])
    assert (clear == 255).all()


def test_keys_find_files_with_or_without_zeros_and_endings(photos):
    chosen = Images(photos).select([3.0, "001.png", "004"])
    np.testing.assert_array_equal(list(chosen.read()), PIXELS[[3, 1, 4]])
    with pytest.raises(InputError, match="no image for '7', '9'"):
        Images(photos).select([1, 7, 9])
    shutil.copy(photos / "000.png", photos / "3.png")
    np.testing.assert_array_equal(list(Images(photos).select(["003", "3"]).read()), PIXELS[[3, 0]])
    with pytest.raises(InputError, match="More than one image has the id '3'"):
        Images(photos).select([3, 4])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch: np.ones((1, 4)), "one vector for each"),
        (lambda batch: np.ones((len(batch), len(batch))), "all of one length"),
        (lambda batch: torch.full((len(batch), 4), torch.nan), "infinite values for '0', '1'"),
    ],
)
def test_a_functions_faulty_output_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        embed(Images(PIXELS), function, batch_size=2)


def test_a_layer_can_be_chosen(tmp_path):
    model = save(
        tmp_path, hf.ViTModel(hf.ViTConfig(**VISION | {"num_hidden_layers": 2})), processor()
    )
    output = model(SCALED, output_hidden_states=True)
    for layer, states in [
        (1, output.hidden_states[1]),
        (-2, output.hidden_states[1]),
        (2, output[0]),
    ]:
        found = embed(Images(PIXELS), tmp_path, layer=layer)
        np.testing.assert_allclose(found, states.mean(1), atol=1e-5)
    with pytest.raises(InputError, match="layer"):
        embed(Images(PIXELS), tmp_path, layer=3)


def test_tokens_are_only_patches_and_words(tmp_path):
    config = hf.Dinov2WithRegistersConfig(**VISION, num_register_tokens=3)
    model = save(tmp_path / "dino", hf.Dinov2WithRegistersModel(config), processor())
    found = embed(Images(PIXELS), tmp_path / "dino", pooling="tokens")
    np.testing.assert_allclose(found, model(SCALED)[0][:, 4:].flatten(0, 1), atol=1e-5)

    unmasked = tokenizer()
    unmasked.init_kwargs["model_input_names"] = unmasked.model_input_names = ["input_ids"]
    config = hf.SiglipConfig(text_config=TEXT, vision_config=VISION)
    model = save(tmp_path / "siglip", hf.SiglipModel(config), processor(), unmasked)
    padded = unmasked(SENTENCES[2], padding="max_length", max_length=8, return_tensors="pt")
    found = embed(Texts(SENTENCES), tmp_path / "siglip", pooling="tokens")
    assert len(found) == 7
    np.testing.assert_allclose(found[5:], model.text_model(**padded)[0][0, 1:3], atol=1e-5)
    with pytest.raises(InputError, match="only a corner"):
        embed(Images(PIXELS), tmp_path / "siglip", pooling="first")


def test_a_first_token_that_sees_no_text_is_refused_and_the_last_is_offered(tmp_path):
    config = hf.GPT2Config(vocab_size=len(WORDS), n_embd=8, n_layer=1, n_head=2, n_positions=8)
    words = tokenizer()
    words.init_kwargs["model_input_names"] = words.model_input_names = [
        "input_ids",
        "attention_mask",
    ]
    model = save(tmp_path, hf.GPT2Model(config), words)
    with pytest.raises(InputError, match="does not see the rest"):
        embed(Texts(SENTENCES), tmp_path, pooling="first")
    alone = [model(words(s, return_tensors="pt")["input_ids"])[0][0, -1] for s in SENTENCES]
    found = embed(Texts(SENTENCES), tmp_path, pooling="last")
    np.testing.assert_allclose(found, torch.stack(alone), atol=1e-5)


@pytest.mark.parametrize("kind", [hf.T5EncoderModel, hf.T5ForConditionalGeneration])
def test_t5_is_read_by_its_encoder(tmp_path, kind):
    config = hf.T5Config(
        vocab_size=len(WORDS), d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2
    )
    model = save(tmp_path, kind(config), tokenizer())
    ids = tokenizer()(SENTENCES[2], return_tensors="pt")["input_ids"]
    found = embed(Texts(SENTENCES), tmp_path)
    np.testing.assert_allclose(found[2:], model.encoder(ids)[0].mean(1), atol=1e-5)


def declare(folder, *steps):
    modules = []
    for path, kind, config in steps:
        modules.append({"path": path, "type": f"sentence_transformers.models.{kind}"})
        if config:
            (folder / path).mkdir(exist_ok=True)
            (folder / path / "config.json").write_text(json.dumps(config))
    (folder / "modules.json").write_text(json.dumps(modules))


def test_a_sentence_model_gives_the_embedding_that_it_declares(tmp_path):
    model = save(
        tmp_path, hf.BertModel(hf.BertConfig(**TEXT), add_pooling_layer=False), tokenizer()
    )
    steps = [
        ("", "Transformer", None),
        ("1_Pooling", "Pooling", {"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}),
        ("2_Dense", "Dense", {"activation_function": "torch.nn.modules.activation.Tanh"}),
        ("3_Normalize", "Normalize", None),
    ]
    declare(tmp_path, *steps)
    weight = torch.randn(3, 16) / 4
    save_file({"linear.weight": weight}, tmp_path / "2_Dense" / "model.safetensors")
    states = model(**tokenizer()(SENTENCES[0], return_tensors="pt"))[0][0]
    expected = torch.tanh(weight @ torch.cat([states[0], states.amax(0)]))
    found = embed(Texts(SENTENCES), tmp_path).iloc[0]
    np.testing.assert_allclose(found, expected / expected.norm(), atol=1e-5)
    declare(tmp_path, *steps, ("4", "LSTM", None))
    with pytest.raises(InputError, match="LSTM step that grovr cannot run"):
        embed(Texts(SENTENCES), tmp_path)
    assert embed(Texts(SENTENCES), tmp_path, pooling="mean").shape == (3, 8)


def test_a_table_of_token_vectors_is_averaged(tmp_path):
    table = torch.randn(len(WORDS), 4)
    save_file({"embedding.weight": table}, tmp_path / "weights.safetensors")
    tokenizer().backend_tokenizer.save(str(tmp_path / "tokenizer.json"))
    found = embed(Texts(["far market", "", "dry"]), tmp_path)
    np.testing.assert_allclose(found, [table[8:].mean(0), [0] * 4, table[5]], atol=1e-6)


def test_a_pillow_image_is_turned_upright_too(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.png", exif=turned)
    with Image.open(tmp_path / "a.png") as opened:
        np.testing.assert_array_equal(next(Images([opened]).read()), np.rot90(PIXELS[0], -1))


def test_16_bit_colour_gets_one_white_level_for_all(tmp_path):
    for name, gain in {"bright": 16, "dim": 8}.items():
        bands = np.moveaxis(PIXELS[0].astype(np.uint16) * gain, 2, 0)
        write_tile(tmp_path / f"{name}.tif", bands, photometric="RGB")
    with pytest.warns(GrovrWarning, match="4,095 is taken as white"):
        bright, dim = map(np.asarray, Images(tmp_path).read())
    np.testing.assert_allclose(bright, PIXELS[0], atol=1)
    np.testing.assert_allclose(dim, PIXELS[0] / 2, atol=1)
    np.testing.assert_array_equal(list(Images(tmp_path, white=8 * 255).read())[1], PIXELS[0])
