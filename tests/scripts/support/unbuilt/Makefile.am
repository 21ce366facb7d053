SUBDIRS = library
