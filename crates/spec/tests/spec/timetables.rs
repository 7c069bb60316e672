//! Schedules as they are written.

use serde_json::json;

use crate::samples::*;

const SCHEDULE: &str = "harness:autostopping:Schedule";

#[test]
fn each_fault_of_a_schedule_is_named() {
    let properties = json!({
        "scheduleType": "downtime", "rules": [1], "timeZone": "Berlin",
        "startingFrom": "2027-01-01T10:00:00+05:00", "endingOn": "2027-02-30",
        "repeats": [{"days": [], "startTime": "9"}, {"days": ["MON"], "endTime": "00:00"}],
    });
    let found = kind(SCHEDULE).check(&properties).diagnostics;
    let paths: Vec<_> = found.iter().map(|it| it.path.as_str()).collect();
    let expected =
        "timeZone startingFrom endingOn repeats[0].startTime repeats[0].days repeats[1].endTime";
    assert_eq!(paths.join(" "), expected);
    assert!(!kind(SCHEDULE).check(&json!({"scheduleType": "uptime", "rules": [1]})).is_valid());
}

#[test]
fn spellings_of_one_schedule_agree() {
    let schedule = |day, start, end, from| {
        let repeats = json!([{"days": [day], "startTime": start, "endTime": end}]);
        let properties = json!({"scheduleType": "uptime", "rules": [1], "startingFrom": from, "repeats": repeats});
        lower(SCHEDULE, &properties)
    };
    assert_eq!(
        schedule("SUN", "09:00", "24:00", "2027-01-01 00:00:00"),
        schedule("sun", " 9:00:00", "23:59", "2027-01-01")
    );
}
