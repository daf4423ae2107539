//! The error codes of acknowledgements, in words.

use super::plain_number;

const UNKNOWN: &str = "a fault that the partner's guide explains";

fn with_code(words: &str, code: &str) -> String {
    format!("{words} (code {code})")
}

/// TA105.
pub(super) fn interchange(code: &str) -> String {
    let words = match plain_number(code) {
        "1" => "the control numbers in ISA and IEA differ",
        "2" => "the standard is not supported",
        "3" | "17" => "the version in ISA12 is wrong or not supported",
        "4" => "the segment terminator is wrong",
        "5" => "the sender's qualifier is wrong",
        "6" => "the sender's identifier is wrong",
        "7" => "the receiver's qualifier is wrong",
        "8" => "the receiver's identifier is wrong",
        "9" => "the receiver is unknown",
        "10" | "11" => "the authorization in ISA01 or ISA02 is wrong",
        "12" | "13" => "the security information in ISA03 or ISA04 is wrong",
        "14" => "the interchange's date is wrong",
        "15" => "the interchange's time is wrong",
        "16" => "ISA11 is wrong",
        "18" => "the interchange's control number is wrong",
        "19" => "ISA14 is wrong",
        "20" => "the test indicator is wrong",
        "21" => "IEA has the wrong number of groups",
        "22" => "the envelopes are wrongly nested",
        "23" => "the interchange breaks off",
        "24" => "the interchange's content is wrong",
        "25" => "the interchange's control number was used before",
        "26" => "the element separator is wrong",
        "27" => "the component separator is wrong",
        _ => UNKNOWN,
    };
    with_code(words, code)
}

/// AK905 to AK909.
pub(super) fn group(code: &str) -> String {
    let words = match plain_number(code) {
        "1" => "this kind of group is not supported",
        "2" => "the group's version is not supported",
        "3" => "the GE is missing",
        "4" => "the control numbers in GS and GE differ",
        "5" => "GE has the wrong number of transaction sets",
        "6" => "the group's control number is malformed",
        "10" | "11" | "12" | "13" | "14" | "15" | "16" | "17" | "18" | "23" | "24" | "25"
        | "26" => "the group's security cannot be checked or is not accepted",
        "19" => "the group's control number was used before",
        _ => UNKNOWN,
    };
    with_code(words, code)
}

/// AK502 to AK506, and the same in IK5.
pub(super) fn transaction_set(code: &str) -> String {
    let words = match plain_number(code) {
        "1" => "this transaction set is not supported",
        "2" => "the SE is missing",
        "3" => "the control numbers in ST and SE differ",
        "4" => "SE has the wrong number of segments",
        "5" => "one or more segments have errors",
        "6" => "the transaction set's type is missing or wrong",
        "7" => "the transaction set's control number is missing or wrong",
        "8" | "9" | "10" | "11" | "12" | "13" | "15" | "16" | "17" | "24" | "25" | "26" | "27" => {
            "the transaction set's security cannot be checked or is not accepted"
        }
        "18" => "the transaction set does not belong in this group",
        "19" | "I6" => "the implementation guide that it names is wrong or not supported",
        "23" => "the transaction set's control number comes twice in its group",
        "I5" => "one or more segments break the implementation guide",
        _ => UNKNOWN,
    };
    with_code(words, code)
}

/// AK304 and IK304.
pub(super) fn x12_segment(code: &str) -> String {
    let words = match plain_number(code) {
        "1" => "the tag is unknown",
        "2" => "the segment is not expected here",
        "3" => "a required segment is missing",
        "4" => "the loop comes too often",
        "5" => "the segment comes too often",
        "6" => "the transaction set has no such segment",
        "7" => "the segment is out of order",
        "I4" => "the guide does not use this segment",
        "I6" => "a segment that another calls for is missing",
        "I7" => "the loop comes too seldom",
        "I8" => "the segment comes too seldom",
        "I9" => "another segment rules this one out",
        _ => UNKNOWN,
    };
    with_code(words, code)
}

/// AK403 and IK403.
pub(super) fn x12_element(code: &str) -> String {
    let words = match plain_number(code) {
        "1" => "a required value is missing",
        "2" | "I9" => "a value that another calls for is missing",
        "3" => "the segment has too many elements",
        "4" => "the value is too short",
        "5" => "the value is too long",
        "6" => "the value has a character that is not allowed",
        "7" => "the code is unknown",
        "8" => "the date is wrong",
        "9" => "the time is wrong",
        "10" | "I13" => "another value rules this one out",
        "12" => "the element repeats too often",
        "13" => "the element has too many components",
        "I6" => "the guide does not use this code",
        "I10" => "the guide does not use this element",
        "I11" => "the element repeats too seldom",
        "I12" => "the value does not have the form that the guide demands",
        _ => UNKNOWN,
    };
    with_code(words, code)
}

/// CONTRL's element 0085.
pub(super) fn contrl(code: &str) -> String {
    let words = match plain_number(code) {
        "2" => "the syntax version or character set is not supported",
        "3" => "the message's version is not supported",
        "7" => "the interchange is for another recipient",
        "12" => "the value is wrong",
        "13" => "something that is required is missing",
        "14" => "the value is not supported here",
        "15" => "this is not supported here",
        "16" => "it has too many parts",
        "17" => "the partners have no agreement on this",
        "18" => "the partner gives no closer reason",
        "19" => "the decimal mark is wrong",
        "20" => "a character cannot be used as a delimiter",
        "21" => "a character is not allowed",
        "22" => "a delimiter is wrong",
        "23" => "the sender is unknown",
        "24" => "it is too old",
        "25" => "test traffic is not supported",
        "26" => "it was received before",
        "28" => "the references in its header and trailer differ",
        "29" => "its trailer has the wrong count",
        "30" => "groups and messages are mixed",
        "31" => "the group has several types of message",
        "32" => "it holds nothing",
        "33" => "it stands outside any message or group",
        "35" => "it repeats too often",
        "36" => "its segment group repeats too often",
        "37" => "the value has the wrong kind of character",
        "38" => "a digit is missing before the decimal mark",
        "39" => "the value is too long",
        "40" => "the value is too short",
        "45" => "a separator stands at the end",
        _ => UNKNOWN,
    };
    with_code(words, code)
}
