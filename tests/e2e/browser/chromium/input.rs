//! The mouse, the keyboard and the browser's own buttons, for what one click on an element cannot show.

use tests::*;

use super::Chromium;

impl Chromium {
    /// The middle of an element in the window, once it has been scrolled into view.
    #[track_caller]
    pub fn middle_of(&self, selector: &str) -> Value {
        self.find(selector);
        self.evaluate(&format!(
            "(it => {{ it.scrollIntoView({{ block: 'nearest' }}); const box = it.getBoundingClientRect(); \
             return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round) }})\
             (document.querySelector({selector:?}))"
        ))
    }

    /// Moves the mouse to a point, and takes each step there: `down`, `up` or `wait`.
    pub fn mouse(&self, point: &Value, steps: &[&str]) {
        let step = |step: &&str| match *step {
            "down" => json!({ "type": "pointerDown", "button": 0 }),
            "up" => json!({ "type": "pointerUp", "button": 0 }),
            _ => json!({ "type": "pause", "duration": 150 }),
        };
        let arrive = json!({ "type": "pointerMove", "x": point[0], "y": point[1] });
        let actions = Vec::from_iter([arrive].into_iter().chain(steps.iter().map(step)));
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": actions });
        self.command("actions", json!({ "actions": [mouse] }));
    }

    /// Clicks twice, on a connection so slow that the second click comes before the first one's answer.
    #[track_caller]
    pub fn click_twice(&self, selector: &str) {
        let delay = |latency| {
            let conditions = json!({ "latency": latency, "throughput": -1 });
            self.command("chromium/network_conditions", json!({ "network_conditions": conditions }))
        };
        let point = self.middle_of(selector);
        delay(1000);
        self.mouse(&point, &["down", "up", "wait", "down", "up"]);
        delay(0);
    }

    /// Types into whatever has the focus.
    pub fn keys(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| {
            ["keyDown", "keyUp"].map(|stroke| json!({ "type": stroke, "value": key }))
        });
        let keyboard = json!({ "type": "key", "id": "keys", "actions": Vec::from_iter(strokes) });
        self.command("actions", json!({ "actions": [keyboard] }));
    }

    /// Reloads the page, which sends its form again if it came from one.
    pub fn press_reload(&self) {
        self.command("refresh", json!({}));
    }

    /// Does `work` in a new tab, and comes back to this one.
    pub fn in_another_tab(&self, work: impl FnOnce()) {
        let first = String::from(block_on(self.client.window()).unwrap());
        let new = self.command("window/new", json!({ "type": "tab" }));
        self.command("window", json!({ "handle": new["handle"] }));
        work();
        self.command("window", json!({ "handle": first }));
    }

    /// Waits until a script's expression is true.
    #[track_caller]
    pub fn until(&self, expression: &str) {
        let script = format!("return {expression}");
        eventually(expression, || {
            block_on(self.client.execute(&script, Vec::new())).is_ok_and(|value| value == true)
        });
    }
}
