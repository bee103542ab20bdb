package store

import "path"

// Location is a place in storage, in canonical form: equal places have equal Locations.
type Location struct {
	// Scheme is file, s3, gs, abfs, hdfs or metaserver.
	Scheme string
	// Host is the bucket, container@account, name service or host:port, and "" for a file.
	Host string
	// Path is clean, starts with "/", and is not escaped.
	Path string
}

// Join appends elements to the path.
func (l Location) Join(elements ...string) Location {
	l.Path = path.Join(append([]string{l.Path}, elements...)...)
	return l
}

// String spells a local location as a plain path, and any other as a URL.
func (l Location) String() string {
	if l.Scheme == "file" {
		return l.Path
	}
	return l.Scheme + "://" + l.Host + l.Path
}
