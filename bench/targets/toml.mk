NAMES += toml
toml_HARNESS := -std=c++17
toml_QUICK := yes
