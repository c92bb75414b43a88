NAMES += duktape
duktape_TREE := /usr/share/duktape
duktape_FILES := duktape
duktape_QUICK := yes
