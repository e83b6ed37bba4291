# CUB-200-2011 (Wah et al., 2011), with the split of the Semantic Shift Benchmark (Vaze et al., ICLR 2022).
# The novel classes run from hard to easy: 34 hard, 34 medium and 32 easy.
_base_ = "folders_dinov2.py"

_known = """
Black_capped_Vireo|Long_tailed_Jaeger|Purple_Finch|Tennessee_Warbler|Common_Yellowthroat|White_crowned_Sparrow
Tree_Sparrow|Green_tailed_Towhee|Bank_Swallow|Yellow_headed_Blackbird|Shiny_Cowbird|White_breasted_Nuthatch
Hooded_Oriole|Harris_Sparrow|Le_Conte_Sparrow|Brown_Pelican|Sage_Thrasher|Kentucky_Warbler|Gray_Catbird
Mangrove_Cuckoo|Green_Violetear|Winter_Wren|Clay_colored_Sparrow|Black_and_white_Warbler|Savannah_Sparrow
Spotted_Catbird|Least_Auklet|Wilson_Warbler|Great_Grey_Shrike|Cerulean_Warbler|Bohemian_Waxwing|Ringed_Kingfisher
Pine_Warbler|Yellow_bellied_Flycatcher|Blue_Grosbeak|Red_breasted_Merganser|Gray_Kingbird|Pine_Grosbeak
Red_faced_Cormorant|Boat_tailed_Grackle|Frigatebird|Northern_Fulmar|Rose_breasted_Grosbeak|American_Crow|Cactus_Wren
Common_Tern|Black_footed_Albatross|Prothonotary_Warbler|Horned_Lark|Painted_Bunting|Least_Flycatcher|Warbling_Vireo
Black_Tern|Red_headed_Woodpecker|Orange_crowned_Warbler|Lincoln_Sparrow|Red_cockaded_Woodpecker|Yellow_breasted_Chat
Pied_Kingfisher|Bay_breasted_Warbler|Bobolink|Red_winged_Blackbird|Green_Kingfisher|Black_billed_Cuckoo
Baltimore_Oriole|Ruby_throated_Hummingbird|Rock_Wren|Scott_Oriole|Magnolia_Warbler|Tree_Swallow|Fox_Sparrow
Tropical_Kingbird|Ovenbird|Hooded_Merganser|Scissor_tailed_Flycatcher|Common_Raven|Nashville_Warbler
Western_Meadowlark|Hooded_Warbler|American_Three_toed_Woodpecker|Brown_Creeper|Pied_billed_Grebe|Elegant_Tern
Barn_Swallow|Canada_Warbler|Slaty_backed_Gull|Swainson_Warbler|Rhinoceros_Auklet|Least_Tern|Herring_Gull|Horned_Grebe
Cape_May_Warbler|Cape_Glossy_Starling|White_breasted_Kingfisher|Olive_sided_Flycatcher|Green_Jay|Blue_Jay|Nighthawk
Marsh_Wren|Cliff_Swallow
"""
_novel = """
Fish_Crow|Loggerhead_Shrike|Groove_billed_Ani|Brewer_Blackbird|Indigo_Bunting|California_Gull|Caspian_Tern
Bronzed_Cowbird|Forsters_Tern|Ring_billed_Gull|Glaucous_winged_Gull|Western_Gull|Pelagic_Cormorant|Artic_Tern
Grasshopper_Sparrow|Yellow_billed_Cuckoo|Brewer_Sparrow|White_necked_Raven|Blue_winged_Warbler|Vesper_Sparrow
Field_Sparrow|Western_Wood_Pewee|Chipping_Sparrow|Song_Sparrow|House_Sparrow|Pomarine_Jaeger|Yellow_throated_Vireo
Baird_Sparrow|Acadian_Flycatcher|Henslow_Sparrow|Whip_poor_Will|Sayornis|Mockingbird|Nelson_Sharp_tailed_Sparrow
Philadelphia_Vireo|House_Wren|White_throated_Sparrow|Red_legged_Kittiwake|Brandt_Cormorant|Bewick_Wren|Red_eyed_Vireo
Prairie_Warbler|Downy_Woodpecker|White_eyed_Vireo|Eared_Grebe|Carolina_Wren|Florida_Jay|Anna_Hummingbird
Myrtle_Warbler|Blue_headed_Vireo|Mourning_Warbler|Orchard_Oriole|American_Pipit|Great_Crested_Flycatcher
Yellow_Warbler|Seaside_Sparrow|Belted_Kingfisher|Chuck_will_Widow|Rusty_Blackbird|Chestnut_sided_Warbler|Ivory_Gull
Sooty_Albatross|Louisiana_Waterthrush|Pacific_Loon|Gadwall|Heermann_Gull|Clark_Nutcracker|Cedar_Waxwing
Eastern_Towhee|Black_throated_Blue_Warbler|Palm_Warbler|Brown_Thrasher|Laysan_Albatross|Pigeon_Guillemot
Black_throated_Sparrow|Golden_winged_Warbler|Western_Grebe|Geococcyx|Lazuli_Bunting|Crested_Auklet
Worm_eating_Warbler|Parakeet_Auklet|Northern_Waterthrush|Rufous_Hummingbird|Gray_crowned_Rosy_Finch|American_Redstart
American_Goldfinch|Northern_Flicker|Dark_eyed_Junco|Red_bellied_Woodpecker|Pileated_Woodpecker|White_Pelican
European_Goldfinch|Horned_Puffin|Vermilion_Flycatcher|Mallard|Cardinal|Evening_Grosbeak|Summer_Tanager
Scarlet_Tanager
"""

benchmark = "CUB"
data = dict(
    type="Datasets",
    root="data/CUB_200_2011",
    train=dict(type="mmpretrain.CUB", split="train"),
    test=dict(type="mmpretrain.CUB", split="test"),
    known=_known.strip().replace("\n", "|").split("|"),
    novel=_novel.strip().replace("\n", "|").split("|"),
)
