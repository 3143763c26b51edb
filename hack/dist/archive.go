package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// modified is the date of every file in an archive, so that two builds give the same bytes.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

type member struct {
	name    string
	mode    fs.FileMode
	content []byte
	// linkTo names a member with the same content, for a format that has links.
	linkTo string
}

// writeArchive packs the CLI under its own name and under the one that makes it a kubectl plugin.
func (r release) writeArchive(p platform) (string, error) {
	built, err := r.build("outrigger", p)
	if err != nil {
		return "", err
	}
	program, programErr := os.ReadFile(built)
	license, licenseErr := os.ReadFile("LICENSE")
	if err := errors.Join(programErr, licenseErr); err != nil {
		return "", err
	}
	pack, extension := packTar, "tar.gz"
	if p.os == "windows" {
		pack, extension = packZip, "zip"
	}
	var archive bytes.Buffer
	err = pack(&archive, []member{
		{name: "LICENSE", mode: 0o644, content: license},
		{name: p.executable("outrigger"), mode: 0o755, content: program},
		{name: p.executable("kubectl-outrigger"), mode: 0o755, content: program, linkTo: p.executable("outrigger")},
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(r.output, fmt.Sprintf("outrigger_%s_%s_%s.%s", r.version, p.os, p.arch, extension))
	return path, os.WriteFile(path, archive.Bytes(), 0o644)
}

// packTar makes hard links, which still work when the user moves only one of the two names.
func packTar(w io.Writer, members []member) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, m := range members {
		header := &tar.Header{Name: m.name, Mode: int64(m.mode), ModTime: modified}
		if m.linkTo != "" {
			header.Typeflag, header.Linkname, m.content = tar.TypeLink, m.linkTo, nil
		}
		header.Size = int64(len(m.content))
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(m.content); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func packZip(w io.Writer, members []member) error {
	archive := zip.NewWriter(w)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(m.mode)
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := file.Write(m.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// writeChecksums writes what `sha256sum --check` reads, and lists the files for the user.
func (r release) writeChecksums(files []string) error {
	var list []byte
	for _, file := range slices.Sorted(slices.Values(files)) {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(content), filepath.Base(file))
		fmt.Println(file)
	}
	return os.WriteFile(filepath.Join(r.output, "checksums.txt"), list, 0o644)
}
