# What both clients and daemons need of the protocol.
noinst_LTLIBRARIES += rml/librml.la
rml_librml_la_SOURCES = \
	rml/buffer.c rml/buffer.h \
	rml/control.h \
	rml/frame.c rml/frame.h \
	rml/item.h \
	rml/layout.c rml/layout.h \
	rml/match.c rml/match.h \
	rml/name.h \
	rml/pack.c \
	rml/record.h \
	rml/tree.c rml/tree.h \
	rml/unpack.c \
	rml/wire.c rml/wire.h

# The daemon's share.
noinst_LTLIBRARIES += rml/libnode.la
rml_libnode_la_SOURCES = \
	rml/node/directory.c rml/node/directory.h \
	rml/node/endpoint.c rml/node/endpoint.h \
	rml/node/exits.c rml/node/exits.h \
	rml/node/fence.c rml/node/fence.h \
	rml/node/hosts.c \
	rml/node/inflow.c rml/node/inflow.h \
	rml/node/job.c rml/node/job.h \
	rml/node/link.c rml/node/link.h \
	rml/node/locate.c \
	rml/node/members.c rml/node/members.h \
	rml/node/message.c rml/node/message.h \
	rml/node/node.c rml/node/node.h \
	rml/node/outflow.c rml/node/outflow.h \
	rml/node/questions.c \
	rml/node/queue.c rml/node/queue.h \
	rml/node/records.h \
	rml/node/registry.c rml/node/registry.h \
	rml/node/roll.h \
	rml/node/router.c rml/node/router.h \
	rml/node/state.h \
	rml/node/store.c rml/node/store.h
