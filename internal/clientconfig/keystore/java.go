package keystore

import (
	"bytes"
	"crypto"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

func readJKS(data []byte, passwords Passwords, withKeys bool) (Store, error) {
	file := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	switch err := file.Load(bytes.NewReader(data), latin1(passwords.Store)); {
	case err == nil:
	case !strings.Contains(err.Error(), "invalid digest"):
		return Store{}, errDamaged
	case passwords.Store != "": // Without a password Java too skips the check of integrity.
		return Store{}, ErrStorePassword
	}
	var store Store
	for _, alias := range file.Aliases() {
		if entry, err := file.GetTrustedCertificateEntry(alias); err == nil {
			store.addCertificate(entry.Certificate.Content)
			continue
		}
		chain, err := file.GetPrivateKeyEntryCertificateChain(alias)
		if err != nil {
			return Store{}, errDamaged
		}
		for _, certificate := range chain {
			store.addCertificate(certificate.Content)
		}
		if !withKeys {
			continue
		}
		entry, err := file.GetPrivateKeyEntry(alias, latin1(passwords.Key))
		if err != nil {
			return Store{}, ErrKeyPassword
		}
		key, err := parseKey(entry.PrivateKey)
		if err != nil {
			return Store{}, err
		}
		store.Keys = append(store.Keys, key)
	}
	return store, nil
}

// latin1 gives a byte for each letter, which the library widens to Java's chars.
func latin1(password string) []byte {
	var narrow []byte
	for _, r := range password {
		narrow = append(narrow, byte(r))
	}
	return narrow
}

var errNotTrusted = errors.New("its certificates are not marked as trusted, so Java would see none either: " +
	"use the PEM file from `openssl pkcs12 -in FILE -nokeys -out ca.pem`")

// readPKCS12 tries the library's three readers, each of which takes one shape of store.
func readPKCS12(data []byte, password string) (Store, error) {
	key, leaf, others, err := pkcs12.DecodeChain(data, password)
	switch {
	case err == nil:
		key, err := signer(key)
		return Store{append(others, leaf), []crypto.Signer{key}}, err
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return Store{}, ErrStorePassword
	case strings.Contains(err.Error(), "no MAC"): // As in the cacerts of Java 18 and later.
		return readWithoutMAC(data, password)
	case strings.Contains(err.Error(), "error reading P12 data") && !strings.Contains(err.Error(), "indefinite"):
		return Store{}, errDamaged
	}
	if certificates, err := pkcs12.DecodeTrustStore(data, password); err == nil {
		return Store{Certificates: certificates}, nil
	}
	if blocks, err := pkcs12.ToPEM(data, password); err == nil { //nolint:staticcheck // It mislabels keys, and parseKey ignores labels.
		var text []byte
		for _, block := range blocks {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
		}
		return readPEM(text, "", true)
	}
	if strings.Contains(err.Error(), "private key missing") {
		return Store{}, errNotTrusted
	}
	return Store{}, fmt.Errorf("%w: use the PEM file from `openssl pkcs12 -in FILE -out store.pem`", err)
}
