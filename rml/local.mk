# What both clients and daemons need of the protocol.
noinst_LTLIBRARIES += rml/librml.la
rml_librml_la_SOURCES = \
	rml/item.h rml/pack.c rml/unpack.c \
	rml/name.h \
	rml/wire.c rml/wire.h
