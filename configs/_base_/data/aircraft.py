# FGVC-Aircraft (Maji et al., 2013), with the split of the Semantic Shift Benchmark (Vaze et al., ICLR 2022).
# The novel classes run from hard to easy: 13 hard, 17 medium and 20 easy.
_base_ = "folders_dinov2.py"

_known = """
707-320|727-200|737-200|737-300|737-400|737-500|747-100|747-200|757-200|767-200|767-300|777-200|A300B4|A310|A318|A319
A330-200|A330-300|A340-200|A340-300|A380|An-12|BAE 146-200|BAE 146-300|BAE-125|Boeing 717|C-47|CRJ-200|CRJ-700
CRJ-900|Cessna 172|Cessna 208|DC-10|DC-3|DC-9-30|DH-82|DHC-1|Dornier 328|E-170|E-190|E-195|EMB-120
Eurofighter Typhoon|F/A-18|Fokker 100|Fokker 50|Global Express|SR-20|Spitfire|Yak-42
"""
_novel = """
737-600|737-700|737-800|737-900|747-300|747-400|A340-500|A340-600|A320|A321|767-400|777-300|757-300|Fokker 70|Hawk T1
Challenger 600|Cessna 525|Cessna 560|DC-6|DC-8|DHC-6|DHC-8-100|DHC-8-300|ERJ 135|ERJ 145|Embraer Legacy 600|MD-11
MD-80|MD-87|MD-90|Gulfstream IV|Gulfstream V|C-130|L-1011|Beechcraft 1900|Model B200|Falcon 2000|Falcon 900|Tu-134
Tu-154|ATR-42|ATR-72|Saab 2000|Saab 340|Tornado|F-16A/B|PA-28|Il-76|DR-400|Metroliner
"""

benchmark = "Aircraft"
data = dict(
    type="Datasets",
    root="data/fgvc-aircraft-2013b",
    train=dict(type="mmpretrain.FGVCAircraft", split="trainval"),
    test=dict(type="mmpretrain.FGVCAircraft", split="test"),
    known=_known.strip().replace("\n", "|").split("|"),
    novel=_novel.strip().replace("\n", "|").split("|"),
)
