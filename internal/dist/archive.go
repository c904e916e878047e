package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// pack returns the archive and its name. It unpacks into one directory of that name.
func (r *release) pack() (name string, archive []byte, err error) {
	slices.SortFunc(r.files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	dir := fmt.Sprintf("headway_%s_%s_%s", r.version, r.os, r.arch)
	write, extension := r.writeTarGz, ".tar.gz"
	if r.os == "windows" {
		write, extension = r.writeZip, ".zip"
	}
	var out bytes.Buffer
	err = write(&out, dir)
	return dir + extension, out.Bytes(), err
}

func (r *release) writeTarGz(out io.Writer, dir string) error {
	compressed := gzip.NewWriter(out)
	archive := tar.NewWriter(compressed)
	for _, f := range r.files {
		err := archive.WriteHeader(&tar.Header{Name: dir + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: r.dated})
		if err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func (r *release) writeZip(out io.Writer, dir string) error {
	archive := zip.NewWriter(out)
	for _, f := range r.files {
		header := &zip.FileHeader{Name: dir + "/" + f.name, Method: zip.Deflate, Modified: r.dated}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.data); err != nil {
			return err
		}
	}
	return archive.Close()
}
