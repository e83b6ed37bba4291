# Oxford-IIIT Pet (Parkhi et al., 2012), with GCD's split: the first 19 breeds are known.
_base_ = "folders_dinov2.py"

_known = """
Abyssinian|american_bulldog|american_pit_bull_terrier|basset_hound|beagle|Bengal|Birman|Bombay|boxer
British_Shorthair|chihuahua|Egyptian_Mau|english_cocker_spaniel|english_setter|german_shorthaired|great_pyrenees
havanese|japanese_chin|keeshond
"""
_novel = """
leonberger|Maine_Coon|miniature_pinscher|newfoundland|Persian|pomeranian|pug|Ragdoll|Russian_Blue|saint_bernard
samoyed|scottish_terrier|shiba_inu|Siamese|Sphynx|staffordshire_bull_terrier|wheaten_terrier|yorkshire_terrier
"""

benchmark = "Pets"
data = dict(
    type="Datasets",
    root="data/oxford_pets",
    train=dict(type="mmpretrain.OxfordIIITPet", split="trainval"),
    test=dict(type="mmpretrain.OxfordIIITPet", split="test"),
    known=_known.strip().replace("\n", "|").split("|"),
    novel=_novel.strip().replace("\n", "|").split("|"),
)
