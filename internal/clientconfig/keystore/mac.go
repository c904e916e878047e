package keystore

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // It protects nothing here.
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
)

var oidSHA1 = asn1.ObjectIdentifier{1, 3, 14, 3, 2, 26}

func readWithoutMAC(data []byte, password string) (Store, error) {
	data, err := addMAC(data, password)
	if err != nil {
		return Store{}, err
	}
	store, err := readPKCS12(data, password)
	if err != nil && !errors.Is(err, errNotTrusted) {
		return Store{}, ErrStorePassword // Nothing checks it, so a wrong one only decrypts to nonsense.
	}
	return store, err
}

// addMAC gives a PKCS12 store the check of integrity that is optional to Java and
// OpenSSL, but without which the library decrypts nothing.
func addMAC(data []byte, password string) ([]byte, error) {
	type content struct {
		Type  asn1.ObjectIdentifier
		Bytes []byte `asn1:"tag:0,explicit"`
	}
	var bare struct {
		Version int
		Content content
	}
	if _, err := asn1.Unmarshal(data, &bare); err != nil {
		return nil, errDamaged
	}
	const forMAC = 3
	salt := make([]byte, 8)
	sum := hmac.New(sha1.New, derive(forMAC, sha1.Size, salt, bmpString(password), 1))
	sum.Write(bare.Content.Bytes)

	type digest struct {
		Algorithm pkix.AlgorithmIdentifier
		Sum       []byte
	}
	type mac struct {
		Digest digest
		Salt   []byte
	}
	return asn1.Marshal(struct {
		Version int
		Content content
		MAC     mac
	}{bare.Version, bare.Content, mac{digest{pkix.AlgorithmIdentifier{Algorithm: oidSHA1}, sum.Sum(nil)}, salt}})
}
